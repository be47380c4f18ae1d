package cron

import (
	_ "embed"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // containers often lack zone files
)

// zoneNames lists the zones of time/tzdata, one on each line. time.LoadLocation cannot tell them from
// names that only this machine's files answer to.
//
//go:embed zones.txt
var zoneNames string

// withoutSummer has the zones that lack the summer time of the places which go by their names.
var withoutSummer = map[string]struct{ place, fixed string }{
	"EST": {"America/New_York", "Etc/GMT+5"},
	"MST": {"America/Denver", "America/Phoenix"},
}

// Zone returns the time zone with an IANA name. The empty name is UTC.
func Zone(name string) (*time.Location, error) {
	switch name {
	case "":
		return time.UTC, nil
	case "Local", "localtime":
		return nil, fmt.Errorf("the time zone %q differs between machines; name one, such as Europe/Berlin", name)
	}
	advice := "use an IANA name, such as Europe/Berlin"
	for known := range strings.FieldsSeq(zoneNames) {
		if known == name {
			return load(name)
		}
		if spelt := strings.ReplaceAll(name, " ", "_"); strings.EqualFold(spelt, known) {
			advice = "write " + known
		}
	}
	return nil, fmt.Errorf("unknown time zone %q; %s", name, advice)
}

func load(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if meant, ok := withoutSummer[name]; ok && err == nil {
		err = fmt.Errorf("the time zone %q %w: write %s for summer time, or %s for none", name, ErrAmbiguous, meant.place, meant.fixed)
	}
	return zone, err
}
