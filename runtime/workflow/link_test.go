package workflow_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/rgen/rgen/internal/must"
)

func TestOnlyAProgramWithWorkflowsLinksThem(t *testing.T) {
	t.Parallel()
	for program, want := range map[string]bool{"documents": true, "webhooks": false} {
		deps := string(must.Get(exec.CommandContext(t.Context(), "go", "list", "-deps", "../../generated_example/"+program).Output()))
		for _, part := range []string{"/runtime/workflow\n", "/engine/journal\n"} {
			if strings.Contains(deps, part) != want {
				t.Errorf("%s links %q: %t", program, part, !want)
			}
		}
	}
}
