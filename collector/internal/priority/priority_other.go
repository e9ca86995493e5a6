//go:build !linux

package priority

// IdleWhileCoresAreSpare does nothing on this system.
func IdleWhileCoresAreSpare() (restore func()) { return func() {} }
