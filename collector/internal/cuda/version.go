package cuda

import "fmt"

// NewestMajor is the latest version of CUDA whose NVRTC and CUPTI gpudyno knows.
const NewestMajor = 13

// DriverVersion is the CUDA version that the driver supports, as 1000 * major + 10 * minor. It starts no GPU.
func DriverVersion() (version int32, err error) {
	d, err := loadDriver()
	if err != nil {
		return 0, err
	}
	err = d.check("ask for the driver's version", d.version(&version))
	return version, err
}

// NewestUsable is the latest major version of CUDA that both gpudyno and the driver, if there is one, know.
func NewestUsable() int {
	version, err := DriverVersion()
	if err != nil {
		return NewestMajor
	}
	return min(NewestMajor, int(version/1000))
}

// CountDevices starts CUDA, and makes no context.
func CountDevices() (int, error) {
	d, err := loadDriver()
	if err != nil {
		return 0, err
	}
	if major := NewestUsable(); major < oldestMajor {
		return 0, fmt.Errorf("the driver supports CUDA %d, and gpudyno needs %d; install driver 525 or later", major, oldestMajor)
	}
	count, err := d.start()
	return int(count), err
}
