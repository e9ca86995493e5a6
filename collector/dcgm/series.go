package dcgm

import (
	"cmp"
	"errors"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// labels holds the labels of a series that say what it measured, and where.
type labels struct {
	name, uuid, index, model, busID, driver string
	migID, migProfile                       string
	// hostnames is in order of preference. Of two labels with the same name, Prometheus renames the exporter's to
	// exported_NAME, and keeps the name for the one that describes the scraped target.
	hostnames             [4]string
	node, instance, job   string
	replica               string
	exported, targetOrOwn holder
}

// holder is the job or pod that the exporter says has a GPU.
type holder struct {
	slurmJob, pod, namespace, container, podUID string
}

// set stores a label, unless it is of no interest.
func (l *labels) set(name, value string) {
	name, isExported := strings.CutPrefix(name, "exported_")
	who, rank := &l.targetOrOwn, 1
	if isExported {
		who, rank = &l.exported, 0
	}
	var target *string
	switch name {
	case "__name__":
		target = &l.name
	case "UUID", "uuid":
		target = &l.uuid
	case "gpu":
		target = &l.index
	case "modelName":
		target = &l.model
	case "pci_bus_id":
		target = &l.busID
	case "DCGM_FI_DRIVER_VERSION":
		target = &l.driver
	case "GPU_I_ID":
		target = &l.migID
	case "GPU_I_PROFILE":
		target = &l.migProfile
	case "Hostname":
		target = &l.hostnames[rank]
	case "hostname":
		target = &l.hostnames[2+rank]
	case "node", "kubernetes_node":
		target = &l.node
	case "instance":
		target = &l.instance
	case "job":
		target = &l.job
	case "replica", "prometheus_replica", "__replica__":
		target = &l.replica
	case "hpc_job":
		target = &who.slurmJob
	case "pod", "pod_name":
		target = &who.pod
	case "namespace", "pod_namespace":
		target = &who.namespace
	case "container", "container_name":
		target = &who.container
	case "pod_uid":
		target = &who.podUID
	default:
		return
	}
	if isExported || *target == "" {
		*target = value
	}
}

// gpu identifies and describes a GPU.
type gpu struct {
	uuid, host, model, busID, driver string
	index                            schemas.Opt[int32]
}

// slices returns the number of compute slices that MIG can divide the GPU into.
func (g *gpu) slices() int32 {
	switch model := strings.ReplaceAll(g.model, "-", " "); {
	case strings.Contains(model, "A30"), strings.Contains(model, "RTX PRO 6000"):
		return 4
	case strings.Contains(model, "RTX PRO"):
		return 2
	}
	return 7
}

// series is one reading of one GPU or MIG instance, over time.
type series struct {
	field  field
	gpu    gpu
	holder holder
	mig    partition
	// scraper tells apart the Prometheus replicas and scrape jobs that read the same GPU.
	scraper scraper
}

// partition is a MIG instance. The zero partition is the whole GPU.
type partition struct {
	id, slices int32
	profile    string
}

type scraper struct{ job, instance, replica string }

// maxLabelBytes is the longest value of a label that is stored. The longest real one is a pod's name, of 253 bytes.
const maxLabelBytes = 1024

var (
	errOtherMetric = errors.New("not a reading of a GPU")
	errNoUUID      = errors.New("it has no UUID label, so its GPU is unknown")
	errLongLabel   = errors.New("a label is longer than 1024 bytes")
)

// series interprets the labels.
func (l *labels) series() (s series, err error) {
	var isKnown bool
	if s.field, isKnown = fieldsByName()[l.name]; !isKnown {
		return s, errOtherMetric
	}
	if l.uuid == "" {
		return s, errNoUUID
	}
	s.gpu = gpu{uuid: l.uuid, host: l.host(), model: l.model, busID: l.busID, driver: l.driver}
	s.holder, s.scraper = l.holder(), scraper{l.job, l.instance, l.replica}
	if index, err := strconv.ParseUint(l.index, 10, 31); err == nil {
		s.gpu.index = schemas.Some(int32(index))
	}
	if id, err := strconv.ParseUint(l.migID, 10, 31); err == nil {
		// A profile's name starts with its number of slices, as in 3g.40gb.
		count, _, _ := strings.Cut(l.migProfile, "g")
		slices, _ := strconv.ParseUint(count, 10, 8)
		s.mig = partition{int32(id), max(int32(slices), 1), l.migProfile}
	}
	for _, text := range [...]*string{
		&s.gpu.uuid, &s.gpu.host, &s.gpu.model, &s.gpu.busID, &s.gpu.driver, &s.mig.profile,
		&s.holder.slurmJob, &s.holder.pod, &s.holder.namespace, &s.holder.container, &s.holder.podUID,
	} {
		if len(*text) > maxLabelBytes {
			return s, errLongLabel
		}
		*text = strings.ToValidUTF8(*text, "\uFFFD")
	}
	return s, nil
}

// dockerHostname is the name that Docker gives a container's host: the start of the container's id.
var dockerHostname = regexp.MustCompile(`^[0-9a-f]{12}$`)

// host returns the name of the GPU's host. An exporter in a container may report the container's name instead.
func (l *labels) host() string {
	own := cmp.Or(l.hostnames[:]...)
	if own != "" && own != "localhost" && !isExporterPod(own) && (len(own) != 12 || !dockerHostname.MatchString(own)) {
		return own
	}
	address, _, err := net.SplitHostPort(l.instance)
	if err != nil {
		address = l.instance
	}
	return cmp.Or(l.node, address, own)
}

func isExporterPod(name string) bool { return strings.Contains(name, "dcgm-exporter") }

// holder returns the job and pod on the GPU. In Kubernetes, Prometheus labels every series with the pod that it
// scraped, which is the exporter's own and holds no GPU.
func (l *labels) holder() holder {
	exported, plain := l.exported, l.targetOrOwn
	h := holder{slurmJob: cmp.Or(exported.slurmJob, plain.slurmJob)}
	if pod := cmp.Or(exported.pod, plain.pod); pod != "" && !isExporterPod(pod) {
		h.pod, h.podUID = pod, cmp.Or(exported.podUID, plain.podUID)
		h.namespace, h.container = cmp.Or(exported.namespace, plain.namespace), cmp.Or(exported.container, plain.container)
	}
	return h
}
