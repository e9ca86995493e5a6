package schemas

import "time"

// JobRecord is what Slurm said about one attempt of a job at one time. The view jobs merges an attempt's records.
type JobRecord struct {
	TS         time.Time  `json:"ts" since:"5" doc:"The attempt's end or, if it was still running, the last time at which it is known to have run, UTC"`
	Cluster    string     `json:"cluster" since:"5" doc:"Name of the cluster"`
	JobID      string     `json:"job_id" since:"5" column:"required" doc:"The job's id as Slurm shows it: 123, 123_4 for a task of an array, or 123+1 for a component of a heterogeneous job"`
	RawJobID   string     `json:"raw_job_id" since:"5" doc:"The number that the job's processes have as SLURM_JOB_ID"`
	SLUID      string     `json:"sluid" since:"5" doc:"The unique id that recent versions of Slurm give each attempt"`
	Name       string     `json:"name" since:"5" doc:"Name of the job"`
	User       string     `json:"user_name" since:"5" doc:"Name of the user, or else the numeric user id"`
	Account    string     `json:"account" since:"5" doc:"The account that the job is charged to"`
	Partition  string     `json:"partition" since:"5" doc:"The partition that the job ran in"`
	State      string     `json:"state" since:"5" doc:"Slurm's state, such as 'RUNNING', 'COMPLETED' or 'CANCELLED'"`
	Start      time.Time  `json:"start_ts" since:"5" doc:"When the attempt started, UTC"`
	End        time.Time  `json:"end_ts" since:"5" column:"optional" doc:"When it ended; NULL if it was still running"`
	Nodes      string     `json:"nodes" since:"5" doc:"Slurm's names of the job's nodes, separated by commas"`
	GPUs       Opt[int32] `json:"gpus" since:"5" doc:"GPUs or MIG instances allocated on all the nodes together; NULL if Slurm does not account for GPUs"`
	GPUType    string     `json:"gpu_type" since:"5" doc:"Slurm's name for the type of the GPUs, such as 'h100'; NULL if there is none, or several"`
	Sharing    Sharing    `json:"sharing" since:"5" doc:"'mig', 'shard' or 'mps' if the job had parts of GPUs"`
	GPUIndexes string     `json:"gpu_indexes" since:"5" doc:"Slurm's index of each allocated GPU, as NODE:INDEX, separated by commas"`
}

func (JobRecord) table() Table {
	return Table{Name: "job_records", Doc: "One row for each time that Slurm reported on an attempt of a job. The table [jobs](#jobs) merges them."}
}

// Sharing is the way in which a job had parts of GPUs.
type Sharing string

// The kinds of Sharing. The last two are the names of Slurm's generic resources.
const (
	SharingMIG   Sharing = "mig"
	SharingShard Sharing = "shard"
	SharingMPS   Sharing = "mps"
)

// JobPoll says that its source has sent every change to a cluster's jobs up to a time. So the jobs that the source
// reported as running, and not as ended, still ran then. A cluster's jobs are stored from its earliest JobPoll to its latest.
type JobPoll struct {
	TS      time.Time `json:"ts" since:"5" doc:"The time up to which the cluster's jobs are stored, UTC"`
	Cluster string    `json:"cluster" since:"5" column:"required" doc:"Name of the cluster"`
}

func (JobPoll) table() Table {
	return Table{Name: "job_polls", Doc: "One row for each time that Slurm's accounting was polled."}
}

// PolledTime is the time for which a hub has a Slurm cluster's jobs from polls. It is zero if the hub has had no poll.
type PolledTime struct {
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}
