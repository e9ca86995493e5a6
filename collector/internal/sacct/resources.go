package sacct

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// maxGPUs is more than any one job has had.
const maxGPUs = 1_000_000

var (
	// migProfile matches the type that Slurm gives a MIG instance, such as 1g.10gb or nvidia_a100_3g.39gb.
	migProfile = regexp.MustCompile(`\dg[._]\d+gb`)

	errGPUCount = errors.New("has a number of GPUs that is not a whole number up to a million")
)

// allocation is what a job had of GPUs. The zero value is a job without any.
type allocation struct {
	gpus    int32
	gpuType string
	sharing schemas.Sharing
}

// parseTRES reads a list of trackable resources, such as cpu=8,gres/gpu:h100=4,gres/gpu=4. The entry without a type is
// the total. It is missing if the cluster tracks only types.
func parseTRES(list string) (a allocation, err error) {
	var typed int32
	var types int
	for entry := range strings.SplitSeq(strings.ToLower(list), ",") {
		resource, amount, _ := strings.Cut(strings.TrimSpace(entry), "=")
		kind, gpuType, _ := strings.Cut(resource, ":")
		if kind == "gres/shard" || kind == "gres/mps" {
			if amount != "0" {
				a.sharing = schemas.Sharing(strings.TrimPrefix(kind, "gres/"))
			}
			continue
		}
		if kind != "gres/gpu" {
			continue
		}
		count, err := strconv.ParseUint(amount, 10, 31)
		switch {
		case err != nil || count+uint64(typed) > maxGPUs:
			return a, errGPUCount
		case gpuType == "":
			a.gpus = int32(count)
		case count > 0:
			typed, types, a.gpuType = typed+int32(count), types+1, gpuType
			if migProfile.MatchString(gpuType) {
				a.sharing = schemas.SharingMIG
			}
		}
	}
	if a.gpus = max(a.gpus, typed); types > 1 || typed < a.gpus {
		a.gpuType = ""
	}
	return a, nil
}

// gresEntry matches one resource of AllocGRES. Slurm sometimes wrote the number of its GPU plugin instead of the name.
var gresEntry = regexp.MustCompile(`^(?:gres[:/])?(?:gpu|7696487)(:[^:,]+)??(?::(\d+))?(?:\([^)]*\))?$`)

// parseGRES reads the column AllocGRES, such as gpu:4 or gpu:v100:2, which Slurm had before 20.11.
func parseGRES(list string) (allocation, error) {
	var tres []string
	for entry := range strings.SplitSeq(strings.ToLower(list), ",") {
		if match := gresEntry.FindStringSubmatch(entry); match != nil {
			tres = append(tres, "gres/gpu"+match[1]+"="+cmp.Or(match[2], "1"))
		}
	}
	return parseTRES(strings.Join(tres, ","))
}
