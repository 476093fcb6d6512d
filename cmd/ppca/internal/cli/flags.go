package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/backend/openblas"
)

// A choice is a flag that takes one of a few words.
type choice[T any] struct {
	value *T
	word  string
	words map[string]T
}

// choiceFlag adds a flag that sets *value from words. initial is the default
// word, or "" to leave *value alone.
func choiceFlag[T any](cmd *cobra.Command, value *T, name, initial string, words map[string]T, usage string) {
	c := &choice[T]{value, initial, words}
	if initial != "" {
		*value = words[initial]
	}
	cmd.Flags().Var(c, name, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.sorted(), cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

func (c *choice[T]) sorted() []string { return slices.Sorted(maps.Keys(c.words)) }
func (c *choice[T]) String() string   { return c.word }
func (c *choice[T]) Type() string     { return "WORD" }

func (c *choice[T]) Set(word string) error {
	v, ok := c.words[strings.ToLower(word)]
	if !ok {
		return fmt.Errorf("choose from %q", c.sorted())
	}
	*c.value, c.word = v, word
	return nil
}

var backendNames = []string{"simd", "gonum", "openblas"}

// newBackend returns the backend of that name, or the default for "".
func newBackend(name string) (backend.Backend, error) {
	switch name {
	case "simd":
		return backend.SIMD(), nil
	case "gonum":
		return backend.Gonum(), nil
	case "openblas":
		return openblas.New()
	}
	return backend.Default(), nil
}

func backendFlag(cmd *cobra.Command, name *string) {
	words := map[string]string{}
	for _, n := range backendNames {
		words[n] = n
	}
	choiceFlag(cmd, name, "backend", "", words, "linear algebra: simd, gonum or openblas (default: see --version)")
}

// outputFlag adds the options of every command that writes a table.
func (a *app) outputFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().BoolVar(&a.writing.Float32, "float32", false, "write results as 32-bit floats")
	cmd.Flags().BoolVar(&a.writing.Unguarded, "no-apostrophe", false, "write a label such as =A1 or -x as it is, although a spreadsheet would run it")
	cmd.Flags().StringVarP(path, "output", "o", "", "write to `FILE`: .csv, .tsv, either with .gz or .zst, .npy or .parquet (default: CSV on standard output)")
}
