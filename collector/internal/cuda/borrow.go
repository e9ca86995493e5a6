package cuda

import "fmt"

// Borrow is Open for a program that has started CUDA and has a context of its own. Its calls use
// whichever context is the thread's, and it must not be entered.
func Borrow(ordinal int32) (*GPU, error) {
	d, err := loadDriver()
	if err != nil {
		return nil, err
	}
	var device int32
	if err := d.check(fmt.Sprintf("find GPU %d", ordinal), d.deviceGet(&device, ordinal)); err != nil {
		return nil, err
	}
	gpu := &GPU{driver: d, Device: d.describe(ordinal, device)}
	d.version(&gpu.CUDAVersion)
	return gpu, nil
}
