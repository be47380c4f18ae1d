package redistest

import (
	"os/exec"
	"runtime"
	"sync/atomic"
	"testing"
)

// A process is a child of the test binary.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
	err    error // from Wait, once exited is closed
	paused atomic.Bool
}

func startProcess(cmd *exec.Cmd) (*process, error) {
	p := &process{cmd: cmd, exited: make(chan struct{})}
	dieWithParent(cmd)
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the starting thread ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.exited)
		}
	}()
	return p, <-started
}

// kill sends SIGKILL and waits for the end. It does nothing to a dead process.
func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) pause(tb testing.TB) {
	tb.Helper()
	if !p.paused.Swap(true) {
		check(tb, freeze(p.cmd.Process))
	}
}

func (p *process) resume(tb testing.TB) {
	tb.Helper()
	check(tb, thaw(p.cmd.Process))
	p.paused.Store(false)
}
