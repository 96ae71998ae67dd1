//go:build reference

package reference

import "syscall"

// dieWithParent keeps a test that times out or is killed from leaving a control plane behind.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
