package deploy_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/internal/hubtest"
)

// nobody owns the job in the tests that need root.
const nobody = 65534

// epilog is a folder with stand-ins for gpudyno, scontrol and logger. Each leaves a file of what it was given.
type epilog struct {
	*testing.T
	dir string
	uid int
}

func newEpilog(t *testing.T, uid int) epilog {
	if _, err := exec.LookPath("setsid"); err != nil {
		t.Skip("needs util-linux")
	}
	e := epilog{t, t.TempDir(), uid}
	hubtest.Must(t, os.Chmod(filepath.Dir(e.dir), 0o755))
	hubtest.Must(t, os.Chmod(e.dir, 0o755))
	e.write("settings", "GPUDYNO_HUB=hub\nGPUDYNO_TOKEN=secret\nPATH="+e.dir+":$PATH\n", 0o600)
	e.program("gpudyno", `echo "$GPUDYNO_TOKEN $*" >asked; echo "the report"`)
	e.program("scontrol", `cat record`)
	e.program("logger", `cat >log.part; mv log.part log`)
	return e
}

func (e epilog) write(name, text string, mode os.FileMode) string {
	path := filepath.Join(e.dir, name)
	hubtest.Must(e, os.WriteFile(path, []byte(text), mode))
	hubtest.Must(e, os.Chmod(path, mode))
	return path
}

func (e epilog) program(name, commands string) {
	e.write(name, "#!/bin/sh\ncd '"+e.dir+"'\n"+commands+"\n", 0o755)
}

func (e epilog) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(e.dir, name))
	return string(text)
}

// start runs the script as slurmd does, for job 7 of an array. It must succeed without output, whatever follows.
func (e epilog) start(batchHost, output string) {
	e.Helper()
	const task = "JobId=%d ArrayJobId=7 JobName=x\n   StartTime=2026-03-01T10:00:00 EndTime=2026-03-01T11:00:00\n   BatchHost=%s\n   StdOut=%s\n\n"
	e.write("record", fmt.Sprintf(task+task, 70, "n1", "/another/task", 7, batchHost, output), 0o644)
	hubtest.Must(e, os.RemoveAll(filepath.Join(e.dir, "log")))
	command := exec.CommandContext(e.Context(), "slurm/gpudyno-epilog", filepath.Join(e.dir, "settings"))
	command.Env = []string{"TZ=UTC", "SLURM_JOB_ID=7", "SLURM_JOB_GPUS=0", "SLURM_JOB_USER=alice", fmt.Sprint("SLURM_JOB_UID=", e.uid), "SLURMD_NODENAME=n1"}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if text, err := command.CombinedOutput(); err != nil || len(text) > 0 {
		e.Fatalf("the epilog would drain the node: %v %s", err, text)
	}
	_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) // as slurmd does; the group should be empty
}

// log waits for the script's work in the background to end, and returns what it logged.
func (e epilog) log() string {
	e.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if text, err := os.ReadFile(filepath.Join(e.dir, "log")); err == nil {
			return string(text)
		}
	}
	e.Fatal("the epilog's work does not end")
	return ""
}

func TestEpilogAppendsTheReportWithoutKeepingTheNode(t *testing.T) {
	e := newEpilog(t, os.Getuid())
	const name = `out $(touch run) 'a' "b".txt`
	output := e.write(name, "loss 0.1\n", 0o600)
	// The hub answers only after the epilog has ended.
	hubtest.Must(t, syscall.Mkfifo(filepath.Join(e.dir, "answer"), 0o600))
	e.program("gpudyno", `echo "$GPUDYNO_TOKEN $*" >asked; cat answer`)
	e.start("n1", output)
	e.write("answer", "the report\n", 0o600)
	if log := e.log(); log != "" || e.read(name) != "loss 0.1\n\n==== gpudyno ====\nthe report\n" {
		t.Errorf("the output is %q, and the log %q", e.read(name), log)
	}
	if asked := e.read("asked"); !strings.HasPrefix(asked, "secret job --user alice --from 1772359201000000000 --to ") || !strings.HasSuffix(asked, " --wait 5m -- 7\n") {
		t.Errorf("it asked %q", asked)
	}
}

func TestEpilogWritesNothingIfItShouldNotOrCannot(t *testing.T) {
	e := newEpilog(t, os.Getuid())
	output, pipe := e.write("out", "", 0o600), filepath.Join(e.dir, "pipe")
	hubtest.Must(t, syscall.Mkfifo(pipe, 0o600))
	expect := func(batchHost, path, logged string) {
		t.Helper()
		e.start(batchHost, path)
		if log := e.log(); !strings.Contains(log, logged) || (log == "") != (logged == "") || e.read("out")+e.read("missing") != "" {
			t.Errorf("for %s on %s, the log is %q, and the output %q", path, batchHost, log, e.read("out"))
		}
	}
	expect("n2", output, "")
	expect("n1", "", "")
	expect("n1", pipe, "no file that its owner can write to")
	expect("n1", filepath.Join(e.dir, "missing"), "no file that its owner can write to")
	e.program("gpudyno", "echo half a report; echo no hub answers >&2; exit 1")
	expect("n1", output, "no hub answers")
}

func TestEpilogWritesOnlyWhereTheOwnerCould(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("needs root, to act for another user")
	}
	e := newEpilog(t, nobody)
	own, link := e.write("own", "", 0o600), filepath.Join(e.dir, "link")
	hubtest.Must(t, os.Chown(own, nobody, nobody))
	hubtest.Must(t, os.Symlink(e.write("roots", "", 0o664), link))
	hubtest.Must(t, os.Lchown(link, nobody, nobody))
	hubtest.Must(t, os.Mkdir(filepath.Join(e.dir, "closed"), 0o700))
	for _, path := range []string{filepath.Join(e.dir, "roots"), link, e.write("closed/open", "", 0o666)} {
		e.start("n1", path)
		if log := e.log(); !strings.Contains(log, "no file that its owner can write to") || e.read("roots")+e.read("closed/open") != "" {
			t.Errorf("%s was written to; the log is %q", path, log)
		}
	}
	// The owner can read the environment of the process that writes, so that must not have the token.
	e.write("dd", "#!/bin/sh\n{ id -G; env; } >>"+own+"\nexec /bin/dd \"$@\"\n", 0o755)
	e.start("n1", own)
	if log, got := e.log(), e.read("own"); log != "" || !strings.HasPrefix(got, fmt.Sprintln(nobody)) || !strings.HasSuffix(got, "the report\n") || strings.Contains(got, "secret") {
		t.Errorf("the output is %q, and the log %q", got, log)
	}
}
