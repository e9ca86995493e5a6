// Package doctor checks that a host has what the collectors need, and says how to fix what is missing.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/internal/cuda"
	"github.com/gpudyno/gpudyno/collector/internal/inject"
	"github.com/gpudyno/gpudyno/collector/internal/telemetry"
	"github.com/gpudyno/gpudyno/schemas"
)

// Check is the result for one part, such as the driver or the hub.
type Check struct {
	Part string `json:"part"`
	OK   bool   `json:"ok"`
	// NeededBy names the commands that depend on the part.
	NeededBy string `json:"needed_by"`
	// Detail says what was found, or else what is wrong and how to fix it.
	Detail string `json:"detail"`
}

// Options configures Run.
type Options struct {
	// TracerCacheDir is where the tracer's library is built, if it is not there yet.
	TracerCacheDir string
}

// maxClockOffset is the offset at which two hosts' samples, taken once a second, no longer line up.
const maxClockOffset = time.Second

// Run checks every part, without creating a CUDA context. It returns an error only if the hub cannot be reached, or if
// publishing fails with a token that is not a reader's.
func Run(ctx context.Context, hub *client.Client, options Options) ([]Check, error) {
	var checks []Check
	check := func(part, neededBy string, test func() (string, error)) {
		detail, err := test()
		if err != nil {
			detail = err.Error()
		}
		checks = append(checks, Check{part, err == nil, neededBy, detail})
	}
	version, _ := cuda.DriverVersion() // the first check reports a missing driver
	check("driver", "run, bench, tune", func() (string, error) {
		count, err := cuda.CountDevices()
		return fmt.Sprintf("CUDA %d.%d, which sees %s", version/1000, version%1000/10, formatGPUCount(count)), err
	})
	sampler, err := telemetry.Open(slog.New(slog.DiscardHandler))
	check("NVML", "agent, run's samples", func() (string, error) {
		if err != nil {
			return "", err
		}
		return checkNVML(sampler.Sample())
	})
	if err == nil {
		check("kmsg", "agent, for every XID", func() (string, error) {
			path, err := sampler.KernelLog()
			return "the kernel's log " + path + " can be read", err
		})
		check("owners", "agent, to identify who uses a GPU", func() (string, error) { return checkOwners(sampler.CheckOwners()) })
		sampler.Close()
	}
	check("NVRTC", "bench, tune", func() (string, error) {
		compiler, err := cuda.OpenCompiler(cuda.NewestUsable())
		if err != nil {
			return "", err
		}
		return compiler.Version, nil
	})
	check("CUPTI", "run", checkCUPTI)
	check("tracer", "run", func() (string, error) {
		if other := os.Getenv(inject.HookVariable); other != "" {
			return "", fmt.Errorf("%s names %s, and the driver loads only one tool; unset it", inject.HookVariable, other)
		}
		return inject.Library(ctx, options.TracerCacheDir)
	})
	info, err := hub.Info(ctx)
	check("hub", "all", func() (string, error) {
		return fmt.Sprintf("answers, reads messages up to version %d, and gives this client the role %s", info.Version, info.Role), err
	})
	if err != nil {
		return checks, err
	}
	err = checkPublish(ctx, hub)
	check("publish", "agent, run, import, bench, tune", func() (string, error) { return "a message went through NATS into the tables", err })
	check("clock", "comparing hosts", func() (string, error) { return checkClock(ctx, hub) })
	if info.Role.IsReadOnly() {
		return checks, nil
	}
	return checks, err
}

// checkPublish sends an aborted source through NATS to the tables. An aborted source leaves no run and no agent behind.
func checkPublish(ctx context.Context, hub *client.Client) error {
	id, err := uuid.NewV7()
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // on failure, the host is NULL
	message, err := schemas.Encode(id, 1, []schemas.Source{{TS: time.Now(), State: schemas.SourceAborted, Kind: "doctor", Host: host, Batches: 1}})
	if err != nil {
		return err
	}
	if err := hub.Publish(ctx, schemas.TableOf[schemas.Source](), message); err != nil {
		return err
	}
	receipt, err := hub.Receipt(ctx, id)
	if err == nil && receipt.Status != schemas.SourceWithdrawn {
		return errors.New("NATS took a message that never reached this hub; its --nats-advertise must name the NATS that it reads")
	}
	return err
}

func formatGPUCount(n int) string {
	if n == 1 {
		return "1 GPU"
	}
	return fmt.Sprint(n, " GPUs")
}

func checkOwners(problems []error) (string, error) {
	if len(problems) == 0 {
		return "each process's user, container, pod and job can be looked up", nil
	}
	texts := make([]string, len(problems))
	for i, problem := range problems {
		texts[i] = problem.Error()
	}
	return "", errors.New(strings.Join(texts, ". Also, "))
}

func checkNVML(readings telemetry.Readings) (string, error) {
	var missingSymbols []string
	for _, event := range readings.Events {
		switch event.Kind {
		case schemas.EventMissingSymbol:
			missingSymbols = append(missingSymbols, event.Detail)
		case schemas.EventLost:
			return "", fmt.Errorf("GPU %d is lost (%s); reset it or restart the host, and look for XIDs in the kernel's log", event.Device.V, event.Detail)
		case schemas.EventRecoveryAction:
			return "", fmt.Errorf("the driver asks for the recovery action %s on GPU %d; `nvidia-smi -q` shows it too", event.Detail, event.Device.V)
		default:
		}
	}
	if len(readings.Devices) == 0 {
		return "", errors.New("no GPU answers; check that nvidia-smi works")
	}
	detail := fmt.Sprintf("driver %s, %s", readings.Devices[0].DriverVersion, readings.Devices[0].Name)
	if len(readings.Devices) > 1 {
		detail += fmt.Sprintf(" and %d more", len(readings.Devices)-1)
	}
	if missingSymbols != nil {
		detail += "; a newer driver would add " + strings.Join(missingSymbols, ", ")
	}
	return detail, nil
}

func checkCUPTI() (string, error) {
	path, version, err := cuda.CUPTIVersion(cuda.CUPTIPaths(""))
	if err != nil {
		return "", errors.New("no libcupti.so.12 or .13 that suits the driver is in the active Python environment, under CUDA_HOME or on the loader's path. " +
			"A program that brings its own, as PyTorch does, needs none. For others install the CUDA toolkit or conda-forge's cuda-cupti, and set CUDA_HOME")
	}
	return fmt.Sprintf("%s, API version %d; a program's own copy takes precedence", path, version), nil
}

// checkClock compares this host's clock with the hub's. The uncertainty is half the time of the round trip.
func checkClock(ctx context.Context, hub *client.Client) (string, error) {
	asked := time.Now()
	info, err := hub.Info(ctx)
	if err != nil {
		return "", err
	}
	uncertainty := time.Since(asked) / 2
	offset, side := asked.Add(uncertainty).Sub(info.Now), "ahead of"
	if offset < 0 {
		offset, side = -offset, "behind"
	}
	detail := fmt.Sprintf("%s %s the hub's, give or take %s", offset.Round(10*time.Microsecond), side, uncertainty.Round(10*time.Microsecond))
	if offset-uncertainty > maxClockOffset {
		return "", errors.New(detail + "; synchronize both clocks with NTP, using chrony or systemd-timesyncd")
	}
	return detail, nil
}
