package sacct

import (
	"regexp"
	"slices"
	"strings"
)

var (
	jobStart = regexp.MustCompile(`^JobId=(\d+) .*?\bStartTime=(\d+) `)
	// nodeDetail matches what a job has on some of its nodes, such as Nodes=gpu[1-2] CPU_IDs=0-3 Mem=0 GRES=gpu:h100:2(IDX:0,3).
	nodeDetail = regexp.MustCompile(` Nodes=(\S+) CPU_IDs=\S* Mem=\S+ GRES=(\S*)`)
	gpuIndexes = regexp.MustCompile(`(?:^|,)gpu[^(,]*\(IDX:([\d,-]+)\)`)
)

// maxIndexesPerNode is more than the MIG instances of sixteen GPUs.
const maxIndexesPerNode = 128

// Attempt identifies a running job in scontrol's output. Start is a Unix time.
type Attempt struct{ RawJobID, Start string }

// GPUIndexes reads the output of `SLURM_TIME_FORMAT=%s scontrol --details --oneliner show job`, and returns each job's
// GPUs as NODE:INDEX. sacct does not have these.
func GPUIndexes(text string) map[Attempt][]string {
	jobs := map[Attempt][]string{}
	for line := range strings.Lines(text) {
		job := jobStart.FindStringSubmatch(line)
		if job == nil {
			continue
		}
		var gpus []string
		for _, detail := range nodeDetail.FindAllStringSubmatch(line, -1) {
			var indexes []string
			for _, match := range gpuIndexes.FindAllStringSubmatch(detail[2], -1) {
				numbers, _ := expandRanges(match[1]) // a job that lacks some indexes is told apart by their number
				indexes = append(indexes, numbers...)
			}
			nodes, _ := expandNodes(detail[1])
			for _, node := range nodes {
				for _, index := range indexes[:min(len(indexes), maxIndexesPerNode)] {
					gpus = append(gpus, node+":"+index)
				}
			}
		}
		if slices.Sort(gpus); gpus != nil {
			jobs[Attempt{job[1], job[2]}] = slices.Compact(gpus)
		}
	}
	return jobs
}
