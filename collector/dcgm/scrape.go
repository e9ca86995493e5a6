package dcgm

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

// readings holds at most one value of each field, in the unit of its column.
type readings struct {
	has    fieldSet
	values [fieldCount]float64
}

// set keeps the highest value of a field. A shared GPU has a series for each job, which all have the GPU's value, or a
// series for each pod's part beside one for the whole.
func (r *readings) set(f field, value float64) {
	r.has, r.values[f] = r.has|f.bit(), max(r.values[f], value)
}

func reading[T int32 | int64 | float64](r *readings, f field) schemas.Opt[T] {
	return schemas.Opt[T]{V: T(r.values[f]), Valid: r.has&f.bit() != 0}
}

// scrape is what the exporter reported of one GPU at one time.
type scrape struct {
	unixMS int64
	gpu    gpu
	readings
	instances []migInstance
	users     []user
}

type migInstance struct {
	partition
	readings
}

// gpu describes the instance. The exporter does not report an instance's UUID, so it is made from that of the parent.
func (i *migInstance) gpu(parent gpu) gpu {
	return gpu{
		uuid: fmt.Sprintf("MIG-%s/%d/%s", parent.uuid, i.id, i.profile), model: strings.TrimSpace(parent.model + " MIG " + i.profile),
		driver: parent.driver, index: parent.index,
	}
}

// user is a job or pod on a GPU, or on one of its MIG instances.
type user struct {
	holder
	migID schemas.Opt[int32]
}

// maxUsers limits the jobs and pods, and the MIG instances, of one GPU. MPS serves at most 60 clients.
const maxUsers = 128

// add stores a value of a series, which convert has accepted.
func (s *scrape) add(from *series, value float64) {
	if s.gpu.uuid == "" {
		s.gpu = from.gpu
	}
	u := user{from.holder, schemas.Opt[int32]{V: from.mig.id, Valid: from.mig.slices > 0}}
	if u.holder != (holder{}) && len(s.users) < maxUsers && !slices.Contains(s.users, u) {
		s.users = append(s.users, u)
	}
	if from.mig.slices == 0 || fields[from.field].mig == sameInAll {
		s.set(from.field, value)
		return
	}
	at := slices.IndexFunc(s.instances, func(i migInstance) bool { return i.id == from.mig.id })
	if at < 0 && len(s.instances) < maxUsers {
		at, s.instances = len(s.instances), append(s.instances, migInstance{partition: from.mig})
	}
	if at >= 0 {
		s.instances[at].set(from.field, value)
	}
}

// whole returns the readings of the whole GPU. The exporter reports a GPU under MIG only through its instances.
func (s *scrape) whole() readings {
	r := s.readings
	for f := field(0); f < fieldCount && s.instances != nil; f++ {
		var sum, weighted, slices float64
		for _, instance := range s.instances {
			if instance.has&f.bit() != 0 {
				sum += instance.values[f]
				weighted += instance.values[f] * float64(instance.slices)
				slices += float64(instance.slices)
			}
		}
		switch {
		case slices == 0 || r.has&f.bit() != 0:
		case fields[f].mig == summed:
			r.set(f, sum)
		default:
			r.set(f, weighted/max(slices, float64(s.gpu.slices())))
		}
	}
	return r
}

// complete works out the readings that follow from others.
func (r *readings) complete() {
	if r.has&memoryTotal.bit() == 0 && r.has&memoryUsed.bit() != 0 && r.has&memoryFree.bit() != 0 {
		r.set(memoryTotal, r.values[memoryUsed]+r.values[memoryFree]+r.values[memoryReserved])
	}
	if r.has&enforcedPowerLimit.bit() == 0 && r.has&requestedPowerLimit.bit() != 0 {
		r.set(enforcedPowerLimit, r.values[requestedPowerLimit])
	}
}

// xid returns the last XID that the GPU had, or 0. The exporter has no such series until there has been one.
func (s *scrape) xid() int32 { return int32(s.values[lastXID]) }

// Rows are the events that one source has yet to publish.
type Rows struct {
	Devices   []schemas.Device
	Events    []schemas.GPUEvent
	Processes []schemas.GPUProcess
	Samples   []schemas.GPUSample
}

// described holds the rows of devices that a source has, by UUID.
type described map[string]schemas.Device

// add appends the rows of a scrape. The exporter's XID reading stays at the last XID, so only a change is an event.
// xidBefore is the reading of the GPU's previous scrape. If that is unknown, the XID may be of any age, and is no event.
func (rows *Rows) add(s *scrape, xidBefore schemas.Opt[int32], known described) {
	at := time.UnixMilli(s.unixMS).UTC()
	addSample := func(r readings, g gpu, parent string, migID schemas.Opt[int32]) {
		r.complete()
		sample, device := sampleOf(&r, g, at), deviceOf(&r, g)
		sample.ParentUUID, device.ParentUUID, device.MIGInstance = parent, parent, migID
		if rows.Samples = append(rows.Samples, sample); tellsMore(device, known[g.uuid]) {
			known[g.uuid], rows.Devices = device, append(rows.Devices, device)
		}
	}
	addSample(s.whole(), s.gpu, "", schemas.Opt[int32]{})
	for _, instance := range s.instances {
		addSample(instance.readings, instance.gpu(s.gpu), s.gpu.uuid, schemas.Some(instance.id))
	}
	for _, u := range s.users {
		rows.Processes = append(rows.Processes, schemas.GPUProcess{
			TS: at, UUID: s.gpu.uuid, MIGInstance: u.migID,
			SlurmJob: u.slurmJob, Pod: u.pod, Namespace: u.namespace, Container: u.container, PodUID: u.podUID,
		})
	}
	if xid := s.xid(); xid != 0 && xidBefore.Valid && xid != xidBefore.V {
		rows.Events = append(rows.Events, schemas.GPUEvent{TS: at, UUID: s.gpu.uuid, Device: s.gpu.index, Kind: schemas.EventXID, XID: schemas.Some(xid), Count: 1})
	}
}

// tellsMore reports whether a GPU needs another row in devices, because the earlier row is missing or lacks something.
func tellsMore(now, before schemas.Device) bool {
	return before.UUID == "" || now.MemoryBytes.Valid && !before.MemoryBytes.Valid || now.Name != "" && before.Name == ""
}

func deviceOf(r *readings, g gpu) schemas.Device {
	return schemas.Device{
		Device: g.index.V, UUID: g.uuid, Name: g.model, DriverVersion: g.driver, PCIBusID: g.busID, MemoryBytes: reading[int64](r, memoryTotal),
		MaxSMClockMHz: reading[int32](r, maxSMClock), MaxPCIeGeneration: reading[int32](r, maxPCIeGeneration), MaxPCIeWidth: reading[int32](r, maxPCIeWidth),
	}
}

func sampleOf(r *readings, g gpu, at time.Time) schemas.GPUSample {
	float, small, large := reading[float64], reading[int32], reading[int64]
	return schemas.GPUSample{
		TS: at, UUID: g.uuid, Device: g.index,
		UtilPct: float(r, util), MemoryUtilPct: float(r, memoryUtil), EncoderPct: float(r, encoder), DecoderPct: float(r, decoder),
		MemoryUsedBytes: large(r, memoryUsed), MemoryFreeBytes: large(r, memoryFree),
		MemoryReservedBytes: large(r, memoryReserved), MemoryTotalBytes: large(r, memoryTotal),
		PowerW: float(r, power), PowerLimitW: float(r, enforcedPowerLimit), EnergyJ: float(r, energy),
		TemperatureC: float(r, temperature), MemoryTemperatureC: float(r, memoryTemperature), FanPct: float(r, fan),
		SMClockMHz: small(r, smClock), MemoryClockMHz: small(r, memoryClock), EventReasons: large(r, eventReasons),
		GraphicsActivePct: float(r, graphicsActive), SMActivePct: float(r, smActive), SMOccupancyPct: float(r, smOccupancy),
		TensorActivePct: float(r, tensorActive), DRAMActivePct: float(r, dramActive),
		PCIeTxBytesPerS: float(r, pcieTx), PCIeRxBytesPerS: float(r, pcieRx), PCIeReplays: large(r, pcieReplays),
		PCIeGeneration: small(r, pcieGeneration), PCIeWidth: small(r, pcieWidth),
		NVLinkTxBytesPerS: float(r, nvLinkTx), NVLinkRxBytesPerS: float(r, nvLinkRx),
		ECCCorrected: large(r, eccCorrected), ECCUncorrected: large(r, eccUncorrected),
		RemappedCorrected: small(r, remappedCorrected), RemappedUncorrected: small(r, remappedUncorrected),
		RemapPending: small(r, remapPending), RemapFailed: small(r, remapFailed), LastXID: small(r, lastXID),
	}
}

// usualInterval returns the usual time between ascending times, or 0 if there are too few. It is the lower quartile,
// so that outages do not count. Gaps are taken in pairs, because two scrapers that look alike give a short and a long
// gap in turn. A scrape is a few milliseconds early or late, so the result is rounded.
func usualInterval(unixMS []int64) time.Duration {
	stride := 2
	if len(unixMS) < 5 {
		stride = 1 // one outage would be in most of the pairs
	}
	var gaps []int64
	for i := stride; i < len(unixMS); i++ {
		gaps = append(gaps, (unixMS[i]-unixMS[i-stride])/int64(stride))
	}
	if gaps == nil {
		return 0
	}
	slices.Sort(gaps)
	interval := time.Duration(min(gaps[(len(gaps)-1)/4], math.MaxInt32)) * time.Millisecond
	if interval < time.Second {
		return interval.Round(10 * time.Millisecond)
	}
	return interval.Round(250 * time.Millisecond)
}

// intervalMetadata is the metadata by which a source declares how much time each of its samples stands for.
func intervalMetadata(interval time.Duration) schemas.JSON {
	if interval == 0 {
		return ""
	}
	return schemas.JSON(fmt.Sprintf(`{"interval_ns": %d}`, interval))
}

// isPlausibleTime reports whether a time is from 2001 to 2200. Others come from a wrong unit, or overflow nanoseconds.
func isPlausibleTime(unixMS int64) bool { return unixMS >= 1e12 && unixMS < 7.25e12 }
