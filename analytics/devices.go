package analytics

import (
	"cmp"
	"context"
	"slices"

	"github.com/gpudyno/gpudyno/schemas"
)

// deviceRow is a row of device_time.sql.
type deviceRow struct {
	schemas.DeviceTime
	GPU          int64 `json:"gpu"`
	LongQueuedNS int64 `json:"long_queued_ns"`
}

// loadDevices fills s.devices, unless that has been done.
func (s *snapshot) loadDevices(ctx context.Context) error {
	if s.devices != nil {
		return nil
	}
	err := s.materialize(ctx, "gpu_sources")
	if err == nil && s.amounts["gpu_sources"] > 0 {
		err = s.materialize(ctx, "device_time")
	}
	queryInto(ctx, s, "device_time", &s.devices, &err)
	return err
}

// addTime fills a report's Devices and Time. It must run before the rules, whose "Only with" conditions test the shares
// of time that it finds.
func (s *snapshot) addTime(ctx context.Context, report *schemas.Report) error {
	err := s.loadDevices(ctx)
	report.Devices = make([]schemas.DeviceTime, len(s.devices))
	for i, device := range s.devices {
		report.Devices[i] = device.DeviceTime
	}
	report.Time = timeShares(report.Devices)
	for _, share := range report.Time {
		s.amounts[share.Cause] = share.SharePct
	}
	return err
}

// timeShares sums the time of all devices by cause. The kinds of work come first, and then the largest.
func timeShares(devices []schemas.DeviceTime) []schemas.TimeShare {
	busy, idle := map[string]int64{}, map[string]int64{}
	var allNS int64
	for _, d := range devices {
		busy["compute"] += d.ComputeNS
		busy["communication"] += d.CommunicationNS
		busy["copy"] += d.CopyNS
		for cause, ns := range d.IdleNS {
			idle[cause] += ns
		}
		allNS += d.SpanNS
	}
	shares := []schemas.TimeShare{}
	for i, byCause := range []map[string]int64{busy, idle} {
		first := len(shares)
		for cause, ns := range byCause {
			if ns > 0 {
				shares = append(shares, schemas.TimeShare{Cause: cause, Idle: i > 0, TotalNS: ns, SharePct: 100 * float64(ns) / float64(allNS)})
			}
		}
		slices.SortFunc(shares[first:], func(a, b schemas.TimeShare) int {
			return cmp.Or(cmp.Compare(b.TotalNS, a.TotalNS), cmp.Compare(a.Cause, b.Cause))
		})
	}
	return shares
}
