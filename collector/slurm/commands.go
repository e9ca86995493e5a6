package slurm

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/collector/internal/sacct"
)

// commandTimeout allows for a busy accounting database.
const commandTimeout = 10 * time.Minute

// runCommand runs one of Slurm's commands, which then reads times in UTC and writes them as Unix times.
func runCommand(ctx context.Context, name string, arguments ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	var stderr strings.Builder
	command := exec.CommandContext(ctx, name, arguments...)
	command.Env, command.Stderr, command.WaitDelay = append(os.Environ(), "TZ=UTC", "SLURM_TIME_FORMAT=%s"), &stderr, time.Second
	output, err := command.Output()
	// Some versions of sacct exit with 0 after a failed query, and an empty answer would pass for one without jobs.
	if err == nil && len(bytes.TrimSpace(output)) > 0 && !failedQuery.MatchString(stderr.String()) {
		return output, nil
	}
	if message := strings.TrimSpace(stderr.String()); message != "" || err == nil {
		err = errors.New(cmp.Or(message, "no output"))
	}
	return nil, fmt.Errorf("%s: %w", name, err)
}

var failedQuery = regexp.MustCompile(`error: (?:Problem talking to the database|slurmdbd|Sending PersistInit|Too wide of a date range)`)

// scontrol runs scontrol on the cluster.
func (p *poller) scontrol(ctx context.Context, arguments ...string) (string, error) {
	if p.Cluster != "" {
		arguments = append([]string{"--clusters", p.Cluster}, arguments...)
	}
	output, err := p.run(ctx, "scontrol", arguments...)
	return string(output), err
}

var configLine = regexp.MustCompile(`(?m)^(\w+) *= *(.*?) *$`)

// readConfig learns the cluster's name, and warns of settings with which jobs would be missing or lack their GPUs.
func (p *poller) readConfig(ctx context.Context) error {
	output, err := p.scontrol(ctx, "show", "config")
	if err != nil {
		return err
	}
	config := map[string]string{}
	for _, match := range configLine.FindAllStringSubmatch(output, -1) {
		config[match[1]] = match[2]
	}
	if p.clusterName = config["ClusterName"]; p.clusterName == "" {
		return errors.New("`scontrol show config` names no cluster")
	}
	if p.tracksGPUs = strings.Contains(config["AccountingStorageTRES"], "gres/gpu"); !p.tracksGPUs {
		p.Logger.Warn("Slurm does not record GPUs, so they are known only for jobs that are seen running; add AccountingStorageTRES=gres/gpu to slurm.conf")
	}
	if strings.Contains(config["PrivateData"], "jobs") && os.Getuid() != 0 {
		p.Logger.Warn("slurm.conf has PrivateData=jobs, so other users' jobs are missing unless this user is SlurmUser or has the AdminLevel Operator")
	}
	return nil
}

// sacct returns the jobs that ran at any time in a window.
func (p *poller) sacct(ctx context.Context, from, to time.Time) (sacct.File, error) {
	const layout = "2006-01-02T15:04:05"
	delimiter := randomDelimiter()
	arguments := []string{"--allusers", "--allocations", "--duplicates", "--parsable2", "--delimiter", delimiter, "--noconvert", "--format", sacct.Columns,
		"--starttime", from.UTC().Format(layout), "--endtime", to.UTC().Format(layout), "--clusters", p.clusterName}
	output, err := p.run(ctx, "sacct", arguments...)
	if err != nil {
		return sacct.File{}, err
	}
	file, err := sacct.Read(bytes.NewReader(output), sacct.Options{Delimiter: delimiter, Zone: time.UTC})
	if err != nil {
		return file, fmt.Errorf("read sacct's output: %w", err)
	}
	return file, nil
}

// randomDelimiter returns a delimiter that no job's name has. sacct escapes nothing, so a name with a line break and a known
// delimiter would read as another job.
func randomDelimiter() string {
	const marks = "|^~@"
	delimiter := make([]byte, 16)
	rand.Read(delimiter)
	for i, b := range delimiter {
		delimiter[i] = marks[int(b)%len(marks)]
	}
	return "<" + string(delimiter) + ">"
}
