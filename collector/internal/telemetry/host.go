package telemetry

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// firstPIDNamespace is how Linux names the host's own namespace, always.
const firstPIDNamespace = "pid:[4026531836]"

var (
	// Docker, containerd, CRI-O and Podman all put the id in the path, under either cgroup driver.
	containerInCgroup = regexp.MustCompile(`(?m)^.*[/:-]([0-9a-f]{64})(?:\.scope|/|$)`)
	// The systemd driver writes a UID with underscores. A static pod's has no separators.
	podInCgroup  = regexp.MustCompile(`[/-]pod([0-9a-f]{8}[0-9a-f_-]{24,28})(?:\.slice|/)`)
	jobInCgroup  = regexp.MustCompile(`(?m)slurm.*/job_(\d+)(?:/|$)`)
	jobInEnviron = regexp.MustCompile(`(?:^|\x00)SLURM_JOB_ID=(\d+)\x00`)
	uidInStatus  = regexp.MustCompile(`(?m)^Uid:\s+(\d+)`)
)

// host tells whose a process is, from the files under root.
type host struct {
	root string
	// samePIDs is set if this process numbers others as the driver is sure to.
	samePIDs bool
	users    map[string]string // by UID, as a look-up may go over the network
}

func newHost(root string) *host {
	namespace, _ := os.Readlink(filepath.Join(root, "proc/self/ns/pid"))
	return &host{root: root, samePIDs: namespace == firstPIDNamespace, users: map[string]string{}}
}

// identify adds what the host tells of a process. It never reads a command line, which may hold secrets.
func (h *host) identify(p *schemas.GPUProcess) {
	dir := filepath.Join(h.root, "proc", strconv.FormatInt(p.PID, 10))
	// In a container, some drivers give the host's PIDs, which here are other processes or none.
	if !h.samePIDs && (p.PID == int64(os.Getpid()) || !holdsGPU(dir)) {
		return
	}
	read := func(name string) string {
		content, _ := os.ReadFile(filepath.Join(dir, name)) // what cannot be read stays NULL
		return string(content)
	}
	// Libraries rename their main thread, so comm is for when the link may not be read.
	if program, err := os.Readlink(filepath.Join(dir, "exe")); err == nil {
		p.Name = strings.TrimSuffix(filepath.Base(program), " (deleted)")
	} else {
		p.Name = strings.TrimSuffix(read("comm"), "\n")
	}
	p.User = h.userName(submatch(uidInStatus, read("status")))
	cgroup := read("cgroup")
	p.Container = submatch(containerInCgroup, cgroup)
	if p.PodUID = strings.ReplaceAll(submatch(podInCgroup, cgroup), "_", "-"); p.PodUID != "" {
		p.Namespace, p.Pod = h.pod(p.PodUID)
	}
	if p.SlurmJob = submatch(jobInCgroup, cgroup); p.SlurmJob == "" {
		p.SlurmJob = submatch(jobInEnviron, read("environ"))
	}
}

func submatch(pattern *regexp.Regexp, text string) string {
	if found := pattern.FindStringSubmatch(text); found != nil {
		return found[1]
	}
	return ""
}

func holdsGPU(dir string) bool {
	files, _ := os.ReadDir(filepath.Join(dir, "fd"))
	return slices.ContainsFunc(files, func(file os.DirEntry) bool {
		target, _ := os.Readlink(filepath.Join(dir, "fd", file.Name()))
		return strings.HasPrefix(target, "/dev/nvidia")
	})
}

func (h *host) userName(uid string) string {
	if _, known := h.users[uid]; !known && uid != "" {
		h.users[uid] = ""
		if account, err := user.LookupId(uid); err == nil {
			h.users[uid] = account.Username
		}
	}
	return cmp.Or(h.users[uid], uid)
}

// pod finds the folder of logs that the kubelet names NAMESPACE_NAME_UID.
func (h *host) pod(uid string) (namespace, name string) {
	folders, _ := os.ReadDir(filepath.Join(h.root, "var/log/pods"))
	for _, folder := range folders {
		if parts := strings.Split(folder.Name(), "_"); len(parts) == 3 && parts[2] == uid {
			return parts[0], parts[1]
		}
	}
	return "", ""
}
