package report

import (
	"fmt"
	"strings"

	"github.com/goppca/goppca/ppca"
)

// AddFlags adds to the advice in m's diagnosis the options of the command that
// carry it out.
func AddFlags(d *ppca.Diagnosis, m *ppca.Model) {
	flags := map[string]string{
		"use-prior":        "--prior auto",
		"smaller-k":        "ppca select suggests one",
		"find-change":      "ppca score names the causes",
		"more-groups":      fmt.Sprintf("--groups %d, or --groups auto", m.Groups()+1),
		"larger-k":         "ppca select suggests one",
		"factors-or-scale": "--noise diagonal, or --scale",
		"factors":          "--noise diagonal",
		"drop-constants":   "--drop, then --noise diagonal",
		"drop-repeats":     "--drop",
		"transform":        "ppca calibrate",
	}
	add := func(text *string, remedy string) {
		if flags[remedy] != "" {
			*text = strings.TrimSuffix(*text, ".") + " (" + flags[remedy] + ")."
		}
	}
	for i, c := range d.Checks {
		add(&d.Checks[i].Advice, c.Remedy)
	}
	add(&d.Verdict, d.Checks[0].Remedy) // it ends with the first advice
}
