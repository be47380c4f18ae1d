package keyspace

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestKeysOfPartitionsStayAsTheyAre(t *testing.T) {
	account := Name{Object: "Accounts", Slot: "bank", SlotBy: "id", Partitions: 16, Params: []Param{{"id", "42"}}}
	got := []string{
		Name{Object: "Jobs", Partitions: 4}.Keys("p", Queue)[3],
		Name{Object: "Balances", Slot: "bank", Partitions: 16}.Keys("p", Map)[PartitionOf("42", 16)],
		account.Key("p", Lock),
		strconv.Itoa(PartitionOf(strings.Repeat("long ", 40), 256)),
	}
	want := []string{"p:v1:queue:{40521}:3of4:Jobs", "p:v1:map:{3525}:8of16:Balances", "p:v1:lock:{3525}:8of16:Accounts:id=42", "71"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if name, part, ok := Parse("p", Lock, got[2]+"/waiters"); !ok || name.Label() != account.Label() || part != "waiters" {
		t.Errorf("parsed %v and %q", name, part)
	}
}

func TestPartitionsFallEvenlyOnPrimaries(t *testing.T) {
	for i := range 200 {
		for _, primaries := range []int{3, 6, 8} {
			shares := make([]int, primaries)
			for _, key := range (Name{Object: "Q" + strconv.Itoa(i), Partitions: 16}).Keys("p", Queue) {
				shares[Slot(key)*primaries/Slots]++
			}
			if slices.Max(shares)-slices.Min(shares) > 1 {
				t.Fatalf("16 partitions of Q%d fall %v", i, shares)
			}
		}
	}
}
