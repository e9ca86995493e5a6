//go:build !linux

package telemetry

func punctually(calls func()) { calls() }
