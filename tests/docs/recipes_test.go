package docs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rgen/rgen/internal/must"
)

func TestRecipesShowTheProgramsThatRun(t *testing.T) {
	var schemas string
	for _, file := range must.Get(filepath.Glob(root + "/docs/recipes/internal/*/rgen.yaml")) {
		schemas += string(must.Get(os.ReadFile(file)))
	}
	recipes := strings.Split(string(must.Get(os.ReadFile(root+"/docs/recipes.md"))), "\n## ")[1:]
	if len(recipes) == 0 {
		t.Fatal("there is no recipe")
	}
	for _, recipe := range recipes {
		file := link.FindStringSubmatch(recipe)[1]
		program := string(must.Get(os.ReadFile(root + "/docs/" + file)))
		for _, b := range block.FindAllStringSubmatch(recipe, -1) {
			if b[1] == "go" && !strings.Contains(program, b[2]) {
				t.Errorf("%s lacks the code that its recipe shows", file)
			}
			for line := range strings.Lines(b[2]) {
				if b[1] == "yaml" && !strings.Contains(schemas, line) {
					t.Errorf("the schema of %s lacks %q", file, line)
				}
			}
		}
	}
}
