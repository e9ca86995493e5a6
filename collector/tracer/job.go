package tracer

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

// settings is what a process says of itself, most of it its launcher's variables.
type settings map[string]string

func (s settings) number(name string) schemas.Opt[int32] {
	n, err := strconv.ParseInt(s[name], 10, 32)
	if err != nil || n < 0 {
		return schemas.Opt[int32]{}
	}
	return schemas.Some(int32(n))
}

// place is a process's rank, and their number. The innermost launcher counts.
func (s settings) place() (rank, ranks schemas.Opt[int32]) {
	for _, names := range [][2]string{{"RANK", "WORLD_SIZE"}, {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}, {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}} {
		if rank, ranks := s.number(names[0]), s.number(names[1]); rank.Valid && ranks.Valid {
			return rank, ranks
		}
	}
	return rank, ranks
}

var unsafeInLabel = regexp.MustCompile(`[^\w.-]+`)

// job names a job whose ranks several sessions trace, as they all would. outer is the session's own environment.
func (s settings) job(outer func(string) string, host string) string {
	spread, id := s["WORLD_SIZE"] != s["LOCAL_WORLD_SIZE"], s["TORCHELASTIC_RUN_ID"]
	var name string
	switch {
	case outer("SLURM_JOB_ID") != "" && cmp.Or(outer("SLURM_STEP_NUM_TASKS"), "1") != "1":
		name = "slurm-" + outer("SLURM_JOB_ID") + "." + outer("SLURM_STEP_ID")
	case s.number("WORLD_SIZE").V < 2 || s["MASTER_ADDR"] == "" || !spread && outer("RANK") == "":
	case id != "" && id != "none":
		name = "torchrun-" + id
	case spread && s["MASTER_ADDR"] != "localhost" && s["MASTER_ADDR"] != "127.0.0.1":
		name = "torchrun-" + s["MASTER_ADDR"] + "-" + s["MASTER_PORT"]
	default:
		name = "torchrun-" + host + "-" + s["MASTER_PORT"]
	}
	return unsafeInLabel.ReplaceAllString(name, "_")
}

// askingTime is how long records wait in the processes for the run's label.
const askingTime = 2 * time.Second

func (s *Session) label(job string, rank schemas.Opt[int32]) string {
	job = cmp.Or(s.options.Run, job)
	if job == "" {
		return fmt.Sprintf("%s-%s-%s", filepath.Base(programOf(s.options.Command)), s.started.Format("20060102-150405"), s.dir[len(s.dir)-4:])
	}
	ctx, cancel := context.WithTimeout(s.delivering, askingTime)
	defer cancel()
	if !rank.Valid {
		rank.V = -1
	}
	attempt, err := s.hub.Attempt(ctx, job, rank.V)
	if err != nil || attempt.Number == 1 {
		return job
	}
	run := fmt.Sprintf("%s#%d", job, attempt.Number)
	if s.options.Run != "" {
		s.options.Logger.Warn(fmt.Sprintf("run %s has a timeline already, so this one is called %s", job, run))
	}
	return run
}

// programOf is a command's Python script or module, or else its program. Its other arguments may hold secrets.
func programOf(command []string) string {
	if at := slices.IndexFunc(command, func(arg string) bool { return strings.HasSuffix(arg, ".py") && !strings.ContainsAny(arg, " =\n") }); at >= 0 {
		return command[at]
	}
	if len(command) > 2 && command[1] == "-m" {
		return command[2]
	}
	return command[0]
}
