// Package dcgm turns the series that Prometheus has scraped from NVIDIA's dcgm-exporter into the rows that an agent
// would have sent. The series come from saved answers of Prometheus's query API (range_json.go), from a server's
// history (backfill.go), or from remote write (write_request.go and assembler.go).
//
// Prometheus has a series for each reading of a GPU, and gpu_samples has a row for all of them. scrape.go joins them.
package dcgm

import (
	"maps"
	"math"
	"slices"
	"sync"
)

// field is a reading that dcgm-exporter can report.
type field uint8

const (
	util field = iota
	memoryUtil
	encoder
	decoder
	memoryUsed
	memoryFree
	memoryReserved
	memoryTotal
	power
	enforcedPowerLimit
	requestedPowerLimit
	energy
	temperature
	memoryTemperature
	fan
	smClock
	memoryClock
	eventReasons
	graphicsActive
	smActive
	smOccupancy
	tensorActive
	dramActive
	pcieTx
	pcieRx
	pcieGeneration
	pcieWidth
	pcieReplays
	nvLinkTx
	nvLinkRx
	eccCorrected
	eccUncorrected
	remappedCorrected
	remappedUncorrected
	remapPending
	remapFailed
	lastXID
	maxSMClock
	maxPCIeGeneration
	maxPCIeWidth
	fieldCount
)

// fieldSet has a bit for each field.
type fieldSet uint64

func (f field) bit() fieldSet { return 1 << f }

// migRule says how the readings of a GPU's MIG instances give the reading of the whole GPU.
type migRule uint8

const (
	// sameInAll is a reading of the whole GPU, which each instance repeats.
	sameInAll migRule = iota
	summed
	// averaged is weighted by the instances' compute slices. Slices without an instance are idle.
	averaged
)

const (
	mib = 1 << 20
	// DCGM marks a missing reading with one of four numbers from blankInt32 on, or with a number from blankFloat on. Older
	// exporters pass some of those on.
	blankInt32, blankFloat = 0x7ffffff0, 1 << 47
	// The most that a reading can be, in the unit of its column. Ratios are computed from counters that are not read at
	// the same instant, and can pass 100% by a little.
	maxPct, maxInt32, maxInt64 = 110, math.MaxInt32, 1 << 62
)

// fields describes each field. The names are those of NVIDIA's go-dcgm, which are what an exporter's list of counters
// may have: the usual name first, then DCGM's newer name, then the name in the exporter's list for version 1.
var fields = [fieldCount]struct {
	// scale converts the exporter's unit to that of the column.
	scale, limit float64
	mig          migRule
	names        []string
}{
	util:                {1, maxPct, averaged, []string{"DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_DEV_GPU_UTIL_RATIO", "dcgm_gpu_utilization"}},
	memoryUtil:          {1, maxPct, averaged, []string{"DCGM_FI_DEV_MEM_COPY_UTIL", "dcgm_mem_copy_utilization"}},
	encoder:             {1, maxPct, averaged, []string{"DCGM_FI_DEV_ENC_UTIL", "dcgm_enc_utilization"}},
	decoder:             {1, maxPct, averaged, []string{"DCGM_FI_DEV_DEC_UTIL", "dcgm_dec_utilization"}},
	memoryUsed:          {mib, blankFloat, summed, []string{"DCGM_FI_DEV_FB_USED", "dcgm_fb_used"}},
	memoryFree:          {mib, blankFloat, summed, []string{"DCGM_FI_DEV_FB_FREE", "dcgm_fb_free"}},
	memoryReserved:      {mib, blankFloat, summed, []string{"DCGM_FI_DEV_FB_RESERVED"}},
	memoryTotal:         {mib, blankFloat, summed, []string{"DCGM_FI_DEV_FB_TOTAL"}},
	power:               {1, maxInt32, sameInAll, []string{"DCGM_FI_DEV_POWER_USAGE", "DCGM_FI_DEV_BOARD_POWER_WATTS", "dcgm_power_usage"}},
	enforcedPowerLimit:  {1, maxInt32, sameInAll, []string{"DCGM_FI_DEV_ENFORCED_POWER_LIMIT", "DCGM_FI_DEV_BOARD_POWER_LIMIT_ENFORCED_WATTS"}},
	requestedPowerLimit: {1, maxInt32, sameInAll, []string{"DCGM_FI_DEV_POWER_MGMT_LIMIT", "DCGM_FI_DEV_BOARD_POWER_LIMIT_REQUESTED_WATTS"}},
	energy:              {0.001, maxInt64, sameInAll, []string{"DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", "dcgm_total_energy_consumption"}},
	temperature:         {1, maxInt32, sameInAll, []string{"DCGM_FI_DEV_GPU_TEMP", "DCGM_FI_DEV_GPU_TEMP_CELSIUS", "dcgm_gpu_temp"}},
	memoryTemperature:   {1, maxInt32, sameInAll, []string{"DCGM_FI_DEV_MEMORY_TEMP", "DCGM_FI_DEV_MEMORY_TEMP_CELSIUS", "dcgm_memory_temp"}},
	fan:                 {1, maxInt32, sameInAll, []string{"DCGM_FI_DEV_FAN_SPEED"}},
	smClock:             {1, maxInt32, sameInAll, []string{"DCGM_FI_DEV_SM_CLOCK", "dcgm_sm_clock"}},
	memoryClock:         {1, maxInt32, sameInAll, []string{"DCGM_FI_DEV_MEM_CLOCK", "dcgm_memory_clock"}},
	eventReasons:        {1, maxInt64, sameInAll, []string{"DCGM_FI_DEV_CLOCK_THROTTLE_REASONS", "DCGM_FI_DEV_CLOCKS_EVENT_REASONS"}},
	graphicsActive:      {100, maxPct, averaged, []string{"DCGM_FI_PROF_GR_ENGINE_ACTIVE", "DCGM_FI_PROF_GR_ENGINE_UTIL_RATIO", "dcgm_fi_prof_gr_engine_active"}},
	smActive:            {100, maxPct, averaged, []string{"DCGM_FI_PROF_SM_ACTIVE", "DCGM_FI_PROF_SM_UTIL_RATIO", "dcgm_fi_prof_sm_active"}},
	smOccupancy:         {100, maxPct, averaged, []string{"DCGM_FI_PROF_SM_OCCUPANCY", "DCGM_FI_PROF_SM_OCCUPANCY_RATIO", "dcgm_fi_prof_sm_occupancy"}},
	tensorActive:        {100, maxPct, averaged, []string{"DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", "DCGM_FI_PROF_TENSOR_UTIL_RATIO", "dcgm_fi_prof_pipe_tensor_active"}},
	dramActive:          {100, maxPct, averaged, []string{"DCGM_FI_PROF_DRAM_ACTIVE", "DCGM_FI_PROF_DRAM_UTIL_RATIO", "dcgm_fi_prof_dram_active"}},
	pcieTx:              {1, maxInt64, sameInAll, []string{"DCGM_FI_PROF_PCIE_TX_BYTES", "dcgm_fi_prof_pcie_tx_bytes"}},
	pcieRx:              {1, maxInt64, sameInAll, []string{"DCGM_FI_PROF_PCIE_RX_BYTES", "dcgm_fi_prof_pcie_rx_bytes"}},
	pcieGeneration:      {1, maxInt32, sameInAll, []string{"DCGM_FI_DEV_PCIE_LINK_GEN"}},
	pcieWidth:           {1, maxInt32, sameInAll, []string{"DCGM_FI_DEV_PCIE_LINK_WIDTH"}},
	pcieReplays:         {1, maxInt64, sameInAll, []string{"DCGM_FI_DEV_PCIE_REPLAY_COUNTER", "DCGM_FI_DEV_PCIE_REPLAY_TOTAL", "dcgm_pcie_replay_counter"}},
	nvLinkTx:            {1, maxInt64, sameInAll, []string{"DCGM_FI_PROF_NVLINK_TX_BYTES"}},
	nvLinkRx:            {1, maxInt64, sameInAll, []string{"DCGM_FI_PROF_NVLINK_RX_BYTES"}},
	eccCorrected:        {1, maxInt64, sameInAll, []string{"DCGM_FI_DEV_ECC_SBE_VOL_TOTAL", "dcgm_ecc_sbe_volatile_total"}},
	eccUncorrected:      {1, maxInt64, sameInAll, []string{"DCGM_FI_DEV_ECC_DBE_VOL_TOTAL", "dcgm_ecc_dbe_volatile_total"}},
	remappedCorrected:   {1, maxInt32, sameInAll, []string{"DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS", "DCGM_FI_DEV_ROW_REMAP_CORRECTABLE_TOTAL"}},
	remappedUncorrected: {1, maxInt32, sameInAll, []string{"DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS", "DCGM_FI_DEV_ROW_REMAP_UNCORRECTABLE_TOTAL"}},
	remapPending:        {1, 1, sameInAll, []string{"DCGM_FI_DEV_ROW_REMAP_PENDING"}},
	remapFailed:         {1, 1, sameInAll, []string{"DCGM_FI_DEV_ROW_REMAP_FAILURE", "DCGM_FI_DEV_ROW_REMAP_FAILED"}},
	lastXID:             {1, maxInt32, sameInAll, []string{"DCGM_FI_DEV_XID_ERRORS", "DCGM_FI_DEV_XID_ERROR", "dcgm_xid_errors"}},
	maxSMClock:          {1, maxInt32, sameInAll, []string{"DCGM_FI_DEV_MAX_SM_CLOCK"}},
	maxPCIeGeneration:   {1, maxInt32, sameInAll, []string{"DCGM_FI_DEV_PCIE_MAX_LINK_GEN"}},
	maxPCIeWidth:        {1, maxInt32, sameInAll, []string{"DCGM_FI_DEV_PCIE_MAX_LINK_WIDTH"}},
}

var fieldsByName = sync.OnceValue(func() map[string]field {
	byName := map[string]field{}
	for f := range fieldCount {
		for _, name := range fields[f].names {
			byName[name] = f
		}
	}
	return byName
})

// metricNames lists every name that is read.
func metricNames() []string { return slices.Sorted(maps.Keys(fieldsByName())) }

// convert returns a value in the unit of the field's column, or false if it is no reading.
func (f field) convert(value float64) (float64, bool) {
	isBlank := value >= blankInt32 && value <= blankInt32+3 || value >= blankFloat
	// A GPU without a sensor on its memory reports 0 degrees.
	if isBlank || f == memoryTemperature && value == 0 {
		return 0, false
	}
	value *= fields[f].scale
	isValid := value >= 0 && value <= fields[f].limit // false for NaN too
	if fields[f].limit == maxPct {
		value = min(value, 100)
	}
	return value, isValid
}
