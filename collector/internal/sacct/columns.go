package sacct

import (
	"regexp"
	"strings"
)

// field is what a column of sacct's output holds.
type field int

const (
	// other is a column that is not used. It may hold any text.
	other field = iota
	// otherWord is a column that is not used, and never holds the delimiter.
	otherWord
	jobID
	rawJobID
	sluid
	cluster
	jobName
	user
	uid
	account
	partition
	state
	submit
	start
	end
	elapsed
	suspended
	nodes
	allocTRES
	reqTRES
	allocGRES
	fieldCount
)

// fieldOf returns the field that a name in the header stands for. Case, spaces and a width such as %30 do not matter.
func fieldOf(name string) field {
	name, _, _ = strings.Cut(strings.ToLower(name), "%")
	switch strings.NewReplacer(" ", "", "_", "", `"`, "", "#", "").Replace(name) {
	case "jobid":
		return jobID
	case "jobidraw":
		return rawJobID
	case "sluid":
		return sluid
	case "cluster":
		return cluster
	case "jobname":
		return jobName
	case "user":
		return user
	case "uid":
		return uid
	case "account":
		return account
	case "partition":
		return partition
	case "state":
		return state
	case "submit":
		return submit
	case "start":
		return start
	case "end":
		return end
	case "elapsed", "elapsedraw":
		return elapsed
	case "suspended":
		return suspended
	case "nodelist":
		return nodes
	case "alloctres":
		return allocTRES
	case "reqtres":
		return reqTRES
	case "allocgres":
		return allocGRES
	case "alloccpus", "allocnodes", "ncpus", "nnodes", "ntasks", "exitcode", "qos", "group", "gid", "eligible", "timelimit", "timelimitraw",
		"reqmem", "reqcpus", "maxrss", "totalcpu", "cputime", "cputimeraw", "priority":
		return otherWord
	}
	return other
}

var (
	anyID     = regexp.MustCompile(`^\d+(?:[_+.].*)?$`)
	anyState  = regexp.MustCompile(`^[A-Za-z_]+(?: by \d*)?\+?$`)
	anyTime   = regexp.MustCompile(`^(?i:unknown|none|)$|\d\d:\d\d|^\d{10}`)
	tresEntry = regexp.MustCompile(`^[^=]+=[\d.]+[A-Za-z]?$`)
)

// mayHold reports whether text looks like a value of the field. It finds the column to which a surplus delimiter belongs.
func (f field) mayHold(text, delimiter string) bool {
	switch f {
	case other, jobName:
		return true
	case nodes:
		return nodeList().MatchString(text) || strings.EqualFold(text, noNodes) || text == ""
	case allocTRES, reqTRES:
		seen := map[string]bool{}
		for entry := range strings.SplitSeq(text, ",") {
			name, _, _ := strings.Cut(entry, "=")
			if seen[name] || !tresEntry.MatchString(entry) {
				return text == ""
			}
			seen[name] = true
		}
		return true
	case allocGRES, partition: // a job that has not started may list several partitions
		return delimiter == "," || !strings.Contains(text, delimiter)
	case jobID, rawJobID:
		return anyID.MatchString(text) && (!strings.Contains(text, delimiter) || strings.HasSuffix(text, "]"))
	case state:
		return anyState.MatchString(text)
	case submit, start, end:
		return anyTime.MatchString(text) && !strings.Contains(text, delimiter)
	default:
		return !strings.Contains(text, delimiter)
	}
}
