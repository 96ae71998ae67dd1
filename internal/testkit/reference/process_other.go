//go:build reference && !linux

package reference

import "syscall"

func dieWithParent() *syscall.SysProcAttr { return nil }
