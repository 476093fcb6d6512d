package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

// A peer in another language is a script, run in a scratch directory as
//
//	INTERPRETER SCRIPT TASK N D K BUDGET_SECONDS STORAGE
//
// It reads the matrix from the file "x" and prints a line for each solver that
// it timed: solver, seconds and library, separated by tabs. It may leave a model
// in "SOLVER.model": d means, d noise variances and d×k loadings. Both files hold
// little-endian float64 values, by rows, except that with a STORAGE "x" holds the
// arrays of workload.Cells in turn. Exit status 3 means that the library is not
// installed.
var (
	//go:embed scikit.py
	scikitScript []byte
	//go:embed pcamethods.R
	pcaMethodsScript []byte
)

const notInstalledStatus = 3

var errNotInstalled = errors.New("peer not installed (see make bench-peers-setup)")

func scikit(task string) func(context.Context, job) ([]result, error) {
	return func(ctx context.Context, j job) ([]result, error) {
		return j.runScript(ctx, j.python, scikitScript, task)
	}
}

func pcaMethods(ctx context.Context, j job) ([]result, error) {
	return j.runScript(ctx, j.rscript, pcaMethodsScript, "fit")
}

func (j job) runScript(ctx context.Context, interpreter string, script []byte, task string) ([]result, error) {
	program, err := exec.LookPath(interpreter)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotInstalled, err)
	}
	if program, err = filepath.Abs(program); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "peers")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "script"), script, 0o600), writeArrays(filepath.Join(dir, "x"), j.Arrays)); err != nil {
		return nil, err
	}

	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, "script", task, strconv.Itoa(j.N), strconv.Itoa(j.D), strconv.Itoa(j.K), fmt.Sprint(j.budget.Seconds()), j.Storage)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(os.Environ(), "OPENBLAS_VERBOSE=2") // makes OpenBLAS name its core
	stdout, err := cmd.Output()
	if cmd.ProcessState.ExitCode() == notInstalledStatus {
		return nil, fmt.Errorf("%w: %s lacks the library", errNotInstalled, interpreter)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", interpreter, err, &stderr)
	}
	return j.readResults(dir, string(stdout), stderr.String())
}

var openBLASCore = regexp.MustCompile(`(?m)^Core: (\w+)`)

func (j job) readResults(dir, stdout, stderr string) ([]result, error) {
	var all []result
	for line := range strings.Lines(stdout) {
		fields := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
		if len(fields) != 3 {
			return nil, fmt.Errorf("the peer printed %q: want solver, seconds and library", line)
		}
		r := result{solver: fields[0], library: fields[2]}
		if core := openBLASCore.FindStringSubmatch(stderr); core != nil {
			r.library += ", OpenBLAS core " + core[1]
		}
		var err error
		if r.seconds, err = strconv.ParseFloat(fields[1], 64); err != nil {
			return nil, fmt.Errorf("the peer's time for %s: %w", r.solver, err)
		}
		if r.model, err = j.readModel(filepath.Join(dir, r.solver+".model")); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("the peer's model from %s: %w", r.solver, err)
		}
		all = append(all, r)
	}
	return all, nil
}

func writeArrays(path string, arrays []any) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	defer f.Close()
	const piece = 1 << 16 // values, since binary.Write copies what it is given
	for _, array := range arrays {
		for v, lo := reflect.ValueOf(array), 0; lo < v.Len(); lo += piece {
			if err := binary.Write(f, binary.LittleEndian, v.Slice(lo, min(lo+piece, v.Len())).Interface()); err != nil {
				return err
			}
		}
	}
	return f.Close()
}

func (j job) readModel(path string) (*ppca.Model, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	values := make([]float64, j.D*(2+j.K))
	if _, err := binary.Decode(raw, binary.LittleEndian, values); err != nil {
		return nil, err
	}
	return ppca.New(values[:j.D], mat.NewDense(j.D, j.K, values[2*j.D:]), values[j.D:2*j.D]...)
}
