// Package output keeps a generated file up to date on disk.
package output

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rgen/rgen/gen"
	"github.com/rgen/rgen/internal/tool/model"
	"github.com/rgen/rgen/schema"
)

// DefaultFile is the name of the output, beside the schema.
const DefaultFile = "rgen.gen.go"

// A File is the generated file as it is and as it should be. Writing it and
// checking it start from the same one.
type File struct {
	Path     string
	Old, New []byte   // Old is empty if there is no file yet
	Obsolete []string // files in the directory that the same schema wrote under other names
	Warnings []model.Diagnostic
	fileMode fs.FileMode
}

// Prepare renders a schema for the file at path, and writes nothing. It refuses a
// file that rgen did not write.
func Prepare(checked *schema.Schema, path string) (*File, error) {
	s := model.Of(checked)
	out := &File{Path: path, fileMode: 0o644}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	default:
		out.fileMode = info.Mode().Perm()
		if out.Old, err = os.ReadFile(path); err != nil {
			return nil, err
		}
	}
	// Git may have checked the file out with Windows line ends.
	out.Old = bytes.ReplaceAll(out.Old, []byte("\r\n"), []byte("\n"))
	if _, ours := findHeader(out.Old); !ours && !strings.HasPrefix(model.HeaderStart, string(bytes.TrimSpace(out.Old))) {
		return nil, fmt.Errorf("%s lacks rgen's header, so it may be hand-written and is left alone; remove it or choose another output", path)
	}

	dir := ReadDirectory(filepath.Dir(path))
	pkg := s.Package
	if pkg == "" {
		if pkg = dir.Package(); pkg == "" {
			return nil, fmt.Errorf(`%s: no package name follows from the output's directory; add "package: NAME"`, s.File)
		}
	}
	if out.New, err = gen.Render(checked, pkg); err != nil {
		return nil, err
	}
	for _, other := range slices.Sorted(maps.Keys(dir.outputs)) {
		if otherInfo, err := os.Stat(other); err == nil && !os.SameFile(info, otherInfo) && dir.outputs[other] == s.Header() {
			out.Obsolete = append(out.Obsolete, other)
		}
	}
	out.Warnings = undeclared(s, dir.Types)
	return out, nil
}

// findHeader returns rgen's header line if it stands above the package clause.
// It need not be first: a licence or a merge conflict may have come before it.
func findHeader(source []byte) (string, bool) {
	for line := range bytes.Lines(bytes.TrimPrefix(source, []byte("\uFEFF"))) {
		if bytes.HasPrefix(line, []byte(model.HeaderStart)) {
			return string(bytes.TrimSpace(line)), true
		}
		if bytes.HasPrefix(line, []byte("package ")) {
			break
		}
	}
	return "", false
}

// Stale reports whether the file differs from what the schema gives.
func (o *File) Stale() bool { return !bytes.Equal(o.Old, o.New) }

// Write replaces the file in one step if it is stale, and only then removes
// the obsolete ones.
func (o *File) Write() error {
	if o.Stale() {
		if err := o.replace(); err != nil {
			return fmt.Errorf("writing %s: %w", o.Path, err)
		}
	}
	for _, path := range o.Obsolete {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return nil
}

func (o *File) replace() error {
	path := o.Path
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".rgen-*")
	if err != nil {
		return err
	}
	_, err = temp.Write(o.New)
	if err = errors.Join(err, temp.Chmod(o.fileMode), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(temp.Name()))
	}
	return nil
}
