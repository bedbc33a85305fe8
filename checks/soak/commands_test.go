package soak

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"testing"
	"time"
)

// runCommand runs a subcommand of syncd with --json, and returns the values that it prints.
// It fails t unless the exit code is 0, or one of allowedExitCodes.
func runCommand[T any](t *testing.T, h *host, args []string, allowedExitCodes ...int) (values []T) {
	t.Helper()
	cmd := exec.Command(binaryPath, append([]string{"--config", h.configPath, "--json"}, args...)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if slices.Contains(allowedExitCodes, cmd.ProcessState.ExitCode()) && len(stdout) > 0 {
		err = nil
	}
	for decoder := jsontext.NewDecoder(bytes.NewReader(stdout)); err == nil; {
		var value T
		if err = json.UnmarshalDecode(decoder, &value); err == nil {
			values = append(values, value)
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Errorf("syncd %.200s: %v\n%s", fmt.Sprint(args), err, &stderr)
	}
	return values
}

// A reject is a line of syncd rejects list --json.
type reject struct {
	Key     string `json:"key"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (h *host) listRejects(t *testing.T) []reject {
	return runCommand[reject](t, h, []string{"rejects", "list"})
}

// verifyRejects fails t unless the keys of the rejects are exactly expectedKeys.
func (h *host) verifyRejects(t *testing.T, expectedKeys []string) {
	t.Helper()
	var keys []string
	for _, r := range h.listRejects(t) {
		keys = append(keys, r.Key)
		if !slices.Contains(expectedKeys, r.Key) {
			t.Errorf("unexpected reject: %+v", r)
		}
	}
	for _, key := range expectedKeys {
		if !slices.Contains(keys, key) {
			t.Errorf("row %s is not listed as a reject", key)
		}
	}
}

// A jobStatus is a line of syncd status --json.
type jobStatus struct {
	Name     string `json:"name"`
	Health   string `json:"health"`
	Problems []struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	} `json:"problems"`
}

func (s jobStatus) listCodes() (codes []string) {
	for _, problem := range s.Problems {
		codes = append(codes, problem.Code)
	}
	return codes
}

// waitForHealth waits until each job in expectedCodes is degraded with
// exactly those problems, and every other job is healthy.
func (h *host) waitForHealth(t *testing.T, expectedCodes map[string][]string) {
	t.Helper()
	h.waitForStatus(t, fmt.Sprint("no problems but ", expectedCodes), func(s jobStatus) bool {
		codes, ok := expectedCodes[s.Name]
		expectedHealth := "healthy"
		if ok {
			expectedHealth = "degraded"
		}
		return s.Health == expectedHealth && slices.Equal(s.listCodes(), codes)
	})
}

// waitForStatus waits until isExpected holds for all jobs at once.
func (h *host) waitForStatus(t *testing.T, description string, isExpected func(jobStatus) bool) {
	t.Helper()
	waitUntil(t, description, func() error {
		statuses := runCommand[jobStatus](t, h, []string{"status"})
		if len(statuses) == 0 {
			return errors.New("syncd status lists no job")
		}
		unexpected := slices.DeleteFunc(statuses, isExpected)
		if len(unexpected) > 0 {
			return fmt.Errorf("%+v", unexpected)
		}
		return nil
	})
}

// waitUntil calls check until it returns nil, and ends the test if that takes over 2 minutes.
// It logs the time taken if the first call fails.
func waitUntil(t *testing.T, description string, check func() error) {
	t.Helper()
	const timeout = 2 * time.Minute
	start, err := time.Now(), check()
	if err == nil {
		return
	}
	for ; err != nil; err = check() {
		if time.Since(start) > timeout || t.Failed() {
			t.Fatalf("expected %s within %v: %v", description, timeout, err)
		}
		time.Sleep(500 * time.Millisecond)
	}
	t.Logf("waited %v for %s", time.Since(start).Round(100*time.Millisecond), description)
}

// resolveExpectedRejects does what an operator would with the two kinds of reject that a chaos phase can cause.
// An insert that seven kills or faults in a row have stopped would be retried only after minutes. A rename replaces
// all values of a row except its key, which looks like a reused key.
func (h *host) resolveExpectedRejects(t *testing.T, s scenario) {
	countsByCode := counts{}
	for _, r := range h.listRejects(t) {
		countsByCode[r.Code]++
	}
	if len(countsByCode) > 0 {
		t.Logf("the chaos phase left the rejects %v", countsByCode)
	}
	runCommand[struct{}](t, h, []string{"rejects", "retry", "--code", "NEVER_ARRIVES"})
	if s.allowsRenames {
		runCommand[struct{}](t, h, []string{"rejects", "drop", "--in-doubt", "--code", "KEY_REUSED"})
	}
}
