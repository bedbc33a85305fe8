//go:build linux

// Package measure runs a command, and reports its wall time, CPU time and peak memory.
package measure

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

// launchArgument, as the first argument, makes the program run as a launcher.
//
// On Linux a child inherits its parent's peak RSS, and a benchmark holds a whole
// mock org in memory. So each command is started by a new copy of the program,
// whose RSS is below that of any measured command.
const launchArgument = "launch"

// A Usage holds the resources that a process used.
type Usage struct {
	Wall, CPU time.Duration
	PeakBytes int64
}

// RunIfLauncher returns at once unless this process is a launcher. A launcher runs the
// command, writes its Usage to file descriptor 3, and exits with the command's exit code.
func RunIfLauncher() {
	if len(os.Args) < 3 || os.Args[1] != launchArgument {
		return
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	cmd := exec.Command(os.Args[2], os.Args[3:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started := time.Now()
	if err := cmd.Start(); err != nil {
		log.Fatal(err)
	}
	go func() { _ = cmd.Process.Signal(<-signals) }()
	err := cmd.Wait()
	state := cmd.ProcessState
	if state == nil || !state.Exited() {
		log.Fatal(err)
	}
	usage := Usage{
		Wall:      time.Since(started),
		CPU:       state.UserTime() + state.SystemTime(),
		PeakBytes: state.SysUsage().(*syscall.Rusage).Maxrss * 1024,
	}
	if err := gob.NewEncoder(os.NewFile(3, "usage")).Encode(usage); err != nil {
		log.Fatal(err)
	}
	os.Exit(state.ExitCode())
}

// A Process is a command that is being measured.
type Process struct {
	name           string
	launcher       *exec.Cmd
	usagePipe      *os.File
	Stdout, stderr bytes.Buffer
}

// Start starts a command, with env added to its environment. The program must
// have called RunIfLauncher.
func Start(ctx context.Context, env, command []string) (*Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	usagePipe, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	p := &Process{name: filepath.Base(command[0]), usagePipe: usagePipe}
	p.launcher = exec.CommandContext(ctx, self, append([]string{launchArgument}, command...)...)
	p.launcher.Env = append(os.Environ(), env...)
	p.launcher.Stdout, p.launcher.Stderr, p.launcher.ExtraFiles = &p.Stdout, &p.stderr, []*os.File{writer}
	if err := p.launcher.Start(); err != nil {
		return nil, errors.Join(err, usagePipe.Close())
	}
	return p, nil
}

// Stop sends SIGTERM to the command, and waits for it to exit.
func (p *Process) Stop() (Usage, error) {
	signalErr := p.launcher.Process.Signal(syscall.SIGTERM)
	usage, err := p.Wait()
	return usage, errors.Join(signalErr, err)
}

// Wait waits for the command to end. An exit code other than 0 is an error.
func (p *Process) Wait() (Usage, error) { return p.WaitForExitCode(0) }

// WaitForExitCode is Wait for a command that should exit with the given code.
func (p *Process) WaitForExitCode(code int) (usage Usage, err error) {
	defer p.usagePipe.Close()
	_ = p.launcher.Wait() // The exit code is checked below.
	state := p.launcher.ProcessState
	if state.ExitCode() != code {
		return usage, fmt.Errorf("%s ended with %v, expected exit status %d:\n%s%s",
			p.name, state, code, truncateOutput(&p.Stdout), truncateOutput(&p.stderr))
	}
	err = gob.NewDecoder(p.usagePipe).Decode(&usage)
	return usage, err
}

// truncateOutput returns the last 2,000 bytes of output.
func truncateOutput(output *bytes.Buffer) []byte { return output.Bytes()[max(0, output.Len()-2000):] }

// ReadLogTail returns the end of the standard error of a command that has exited.
func (p *Process) ReadLogTail() []byte { return truncateOutput(&p.stderr) }
