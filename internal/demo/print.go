package demo

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// Print writes the result. keptDir is the demo's data folder if that is kept, and otherwise empty.
func (r Result) Print(out io.Writer, format render.Format, keptDir string) error {
	return render.Print(out, format, r, r.Progress, func(p *render.Page) {
		p.Line("1. Diagnosis. This is the report on a trace of a PyTorch loop, recorded on an H100.")
		p.Line("")
		p.Report(r.Report, false)
		p.Line("")
		r.addQuery(p)
		p.Line("")
		r.addTuning(p)
		p.Line("")
		r.addCluster(p)
		p.Line("")
		addNextSteps(p, keptDir)
	})
}

func (r Result) addCluster(p *render.Page) {
	p.Paragraph("", "4. Jobs and usage. This data is synthetic: two days of a made-up Slurm cluster. `gpudyno jobs` lists its jobs:")
	p.Line("")
	p.Jobs(r.Synthetic.Jobs, schemas.JobListRequest{})
	p.Line("")
	p.Line("`gpudyno job " + shownJob + "` says how one did:")
	p.Line("")
	p.Job(r.Synthetic.Job, false)
	p.Line("")
	p.Line("`gpudyno usage --by account --price 2.5` gives the bill:")
	p.Line("")
	p.Usage(r.Synthetic.Usage)
}

func (r Result) addQuery(p *render.Page) {
	p.Line("2. SQL. What was the host doing while the GPU waited?")
	p.Line("")
	for line := range strings.Lines(annotationsQuery) {
		p.Line(strings.TrimSuffix(line, "\n"))
	}
	p.Line("")
	p.QueryResult(r.annotations)
}

func (r Result) addTuning(p *render.Page) {
	p.Paragraph("", fmt.Sprintf("3. Tuning. Two searches for the fastest configuration of %s, replayed from a recording of all %d configurations. "+
		"The cold search has no history; the warm one starts from %d trials on %s. The table has the best time so far, as a mean over %d seeds.",
		render.Target(r.Warm.Kernel, r.Warm.DeviceName, r.Warm.ProblemSize), r.Warm.SpaceSize, r.Warm.HistoryTrials, r.Warm.History[0].DeviceName, seeds))
	p.Line("")
	rows := [][]string{{"TRIALS", "COLD BEST", "WARM BEST"}}
	for _, step := range r.Progress {
		rows = append(rows, []string{strconv.Itoa(step.Trials), units.Duration(step.ColdMS * 1e6), units.Duration(step.WarmMS * 1e6)})
	}
	p.Table("rrr", rows...)
}

func addNextSteps(p *render.Page, keptDir string) {
	query := []string{"  gpudyno demo --keep", "keep the demo's data, to query it yourself"}
	if keptDir != "" {
		query = []string{"  gpudyno sql --data " + keptDir + " 'SHOW TABLES'", "query the demo's data"}
	}
	p.Line("Try next:")
	p.Table("ll",
		[]string{"  gpudyno demo --serve", "see these recordings in the browser"},
		query,
		[]string{"  gpudyno analyze trace.json", "diagnose a PyTorch profiler trace of your own"},
		[]string{"  gpudyno tune matmul", "tune a real kernel, on a host with a GPU"},
		[]string{"  gpudyno serve", "run a hub, to which `gpudyno agent --hub URL` sends samples"})
}
