package worker

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/gpudyno/gpudyno/collector/internal/cuda"
	"github.com/gpudyno/gpudyno/collector/internal/sampling"
	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/schemas"
)

// ToolsSource is the CUDA source of the helper kernels that time and check a user's kernel.
//
//go:embed tools.cu
var ToolsSource string

// ToolsKernel names one kernel in ToolsSource, because a compilation needs a kernel name.
const ToolsKernel = "gpudyno_gate"

const (
	uploadChunkBytes = 4 << 20
	// flushFactor is how many times the L2 cache's size a flush reads. Once is not enough, because the cache
	// does not evict strictly by age.
	flushFactor = 2
	toolThreads = 256
	resultBytes = 32
)

// member is one stream on one GPU, with its own copy of the kernel's arguments. There is a member for each
// entry of --devices.
type member struct {
	*cuda.GPU
	hardware  Hardware
	sensors   *cuda.Sensors
	heartbeat func()

	setup  *Setup
	stream cuda.Stream
	// ready is recorded just before the gate kernel.
	ready cuda.Event
	// events holds a start and an end event for each launch of a round.
	events [2 * sampling.MaxRoundSize]cuda.Event
	tools  struct{ gate, flush, checksum, magnitude, compare, show, multiply, recopy, nothing *cuda.Kernel }
	// result is the device memory that the helper kernels write their output to, and zeros is what a flush
	// reads.
	result, zeros uint64

	// args holds each argument's value or device pointer.
	args      []uint64
	buffers   []*buffer
	constants []uint64

	// These belong to the program that is loaded. parameters is indexed like kernels.
	modules    []*cuda.Module
	kernels    []*cuda.Kernel
	parameters [][][]byte
}

// configError is an error that one configuration caused, not the spec or the GPU.
type configError struct {
	error
	status schemas.Status
}

// fatalError is an error in the spec that was found while running a configuration. It would occur with any
// configuration.
type fatalError struct{ error }

func sizeOf(a spec.Argument) int64 { return a.Count * int64(a.Type.Bytes) }

func (m *member) setUp(setup *Setup) (err error) {
	m.setup, m.args = setup, make([]uint64, len(setup.Arguments))
	if err := m.loadTools(); err != nil {
		return err
	}
	for i, argument := range setup.Arguments {
		if m.args[i] = argument.Bits; argument.Count == 0 {
			continue
		}
		b := &buffer{Argument: argument, position: i}
		if err := m.allocateGuarded(b); err != nil {
			return err
		}
		m.args[i], m.buffers = b.pointer, append(m.buffers, b)
	}
	m.constants = make([]uint64, len(setup.Constants))
	for i := 0; i < len(m.constants) && err == nil; i++ {
		m.constants[i], err = m.upload(setup.Constants[i], len(setup.Arguments)+i)
	}
	return err
}

func (m *member) loadTools() (err error) {
	var errs [4]error
	m.stream, errs[0] = m.NewStream()
	m.ready, errs[1] = m.NewEvent()
	m.result, errs[2] = m.Allocate(resultBytes)
	m.zeros, errs[3] = m.Allocate(m.flushBytes())
	module, err := m.Load(m.setup.Tools[m.hardware.Arch()].Cubin)
	if err := cmp.Or(cmp.Or(errs[:]...), err); err != nil {
		return err
	}
	err = m.Memset(m.stream, m.zeros, 0, m.flushBytes())
	for i := 0; i < len(m.events) && err == nil; i++ {
		m.events[i], err = m.NewEvent()
	}
	tool := func(name string, blocks, threads int32) (kernel *cuda.Kernel) {
		if err == nil {
			kernel, err = module.Kernel("gpudyno_"+name, cuda.LaunchConfig{Grid: [3]int32{blocks, 1, 1}, Block: [3]int32{threads, 1, 1}})
		}
		return kernel
	}
	t, full := &m.tools, m.Device.SMs.V*(m.Device.ThreadsPerSM.V/toolThreads)
	t.gate, t.show, t.nothing = tool("gate", 1, 1), tool("show", 1, 1), tool("nothing", m.Device.SMs.V, toolThreads)
	t.flush, t.checksum, t.multiply = tool("flush", full, toolThreads), tool("checksum", full, toolThreads), tool("multiply", full, toolThreads)
	t.magnitude, t.compare, t.recopy = tool("magnitude", full, toolThreads), tool("compare", full, toolThreads), tool("recopy", full, toolThreads)
	return err
}

func (m *member) flushBytes() int64 { return max(flushFactor*m.Device.L2Bytes.V, 1<<20) }

func (m *member) allocate(argument spec.Argument, extra int64) (uint64, error) {
	pointer, err := m.Allocate(sizeOf(argument) + extra)
	if err != nil {
		return 0, fatalError{fmt.Errorf("argument %s: %w; try a smaller --size, or `outputs: none`", argument.Name, err)}
	}
	return pointer, nil
}

// upload allocates a buffer and fills it.
func (m *member) upload(argument spec.Argument, seed int) (uint64, error) {
	pointer, err := m.allocate(argument, 0)
	if err != nil {
		return 0, err
	}
	return pointer, m.fill(pointer, argument, seed)
}

// fill uploads an argument's initial content. The same seed gives the same content.
func (m *member) fill(pointer uint64, argument spec.Argument, seed int) error {
	size := sizeOf(argument)
	content, err := argument.Open(uint64(seed))
	if err != nil {
		return fatalError{err}
	}
	defer content.Close()
	chunk := make([]byte, min(size, uploadChunkBytes))
	for at := int64(0); at < size; at += uploadChunkBytes {
		chunk = chunk[:min(size-at, uploadChunkBytes)]
		if _, err := io.ReadFull(content, chunk); err != nil {
			return fatalError{fmt.Errorf("argument %s: %w", argument.Name, err)}
		}
		if err := m.Upload(pointer+uint64(at), chunk); err != nil {
			return err
		}
		m.heartbeat()
	}
	return nil
}

// runTool runs a helper kernel, passing m.result as its last argument, and returns what the kernel wrote
// there.
func (m *member) runTool(tool *cuda.Kernel, arguments ...uint64) (output [resultBytes / 8]uint64, err error) {
	err = m.Memset(m.stream, m.result, 0, resultBytes)
	if err == nil {
		err = tool.Launch(m.stream, append(arguments, m.result)...)
	}
	if err == nil {
		err = m.Download(arrow.GetBytes(output[:]), m.result)
	}
	return output, err
}

func (m *member) load(program Program) error {
	argCount := slices.IndexFunc(m.setup.Arguments, func(a spec.Argument) bool { return a.Scratch })
	if program.Scratch || argCount < 0 {
		argCount = len(m.args)
	}
	for _, step := range append([]Program{program}, program.Next...) {
		if err := m.loadKernel(step, argCount); err != nil {
			return err
		}
	}
	return nil
}

func (m *member) unload() {
	for _, module := range m.modules {
		module.Unload()
	}
	m.modules, m.kernels, m.parameters = nil, nil, nil
}

// loadKernel loads a kernel that takes the first argCount of the arguments.
func (m *member) loadKernel(program Program, argCount int) error {
	binary := program.Binaries[m.hardware.Arch()]
	module, err := m.Load(binary.Cubin)
	if err != nil {
		return configError{err, schemas.StatusLaunchFailed}
	}
	m.modules = append(m.modules, module)
	kernel, err := module.Kernel(binary.Symbol, program.LaunchConfig)
	if err != nil {
		return configError{err, schemas.StatusLaunchFailed}
	}
	m.kernels = append(m.kernels, kernel)
	for i, constant := range m.setup.Constants {
		pointer, room, found := module.Variable(constant.Name)
		if !found { // it may be inside an #if; a name that is nowhere in the source was rejected earlier
			continue
		}
		if room < sizeOf(constant) {
			return configError{fmt.Errorf("__constant__ %s holds %d bytes, and the spec gives it %d", constant.Name, room, sizeOf(constant)), schemas.StatusInvalid}
		}
		if err := m.Copy(m.stream, pointer, m.constants[i], sizeOf(constant)); err != nil {
			return err
		}
	}
	parameters, err := packParameters(binary.Cubin, m.setup.Arguments[:argCount], m.args)
	if err != nil {
		return fatalError{err}
	}
	var values [][]byte
	for _, p := range parameters {
		values = append(values, p.bytes)
	}
	m.parameters = append(m.parameters, values)
	if sizes, known := kernel.ParameterSizes(); known {
		return checkSignature(sizes, parameters)
	}
	return nil
}

func (m *member) launch() error {
	for i, kernel := range m.kernels {
		if err := kernel.LaunchWithBytes(m.stream, m.parameters[i]); err != nil {
			return err
		}
	}
	return nil
}

// runOnce launches the kernel and waits for it.
func (m *member) runOnce() error {
	if err := m.SynchronizeStream(m.stream); err != nil {
		return err
	}
	m.heartbeat()
	defer m.heartbeat()
	// A launch that the driver refuses leaves the context usable, unlike one that faults.
	if err := m.launch(); err != nil {
		return configError{err, schemas.StatusLaunchFailed}
	}
	return m.SynchronizeStream(m.stream)
}

// classifyError returns a fatalError as it is. It stores any other error in o, as the configuration's status,
// and returns nil.
func classifyError(o *Outcome, err error) error {
	if _, is := errors.AsType[fatalError](err); is || err == nil {
		return err
	}
	o.Status, o.Error = schemas.StatusRuntimeFailed, err.Error()
	if known, is := errors.AsType[configError](err); is {
		o.Status = known.status
	}
	return nil
}
