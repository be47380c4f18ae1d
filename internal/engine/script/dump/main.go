// Command dump writes the assembled scripts of some packages into a folder, to be read or linted.
//
//	go run ./internal/engine/script/dump FOLDER PACKAGE_FOLDER...
package main

import (
	"io/fs"
	"log"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/rgen/rgen/internal/engine/script"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: dump FOLDER PACKAGE_FOLDER...")
	}
	for _, folder := range os.Args[2:] {
		fsys := os.DirFS(folder)
		files, _ := fs.Glob(fsys, "lua/*.lua") // the pattern is well formed
		for _, file := range files {
			name := path.Base(file)
			if name == "frame.lua" || name == "probe.lua" { // they are no operations
				continue
			}
			source := script.Load(script.Beside(fsys, os.DirFS("internal/engine/queuestore")), strings.TrimSuffix(name, ".lua"), script.Writes).Source()
			if err := os.WriteFile(filepath.Join(os.Args[1], name), []byte(source), 0o644); err != nil {
				log.Fatal(err)
			}
		}
	}
}
