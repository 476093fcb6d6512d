package cli

import (
	"context"
	"errors"
	"fmt"
	"image"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goppca/goppca/cmd/ppca/internal/report"
	"github.com/goppca/goppca/internal/table"
)

func init() { register(reportCommand) }

type reportFlags struct {
	applyFlags
	diagnoseFlags
	output, colour string
	image          imageSize
}

func reportCommand(a *app) *cobra.Command {
	var flags reportFlags
	cmd := &cobra.Command{
		Use:   "report MODEL FILE... -o HTML",
		Short: "Write a page of figures on a model and a table",
		Long: `Write one HTML file with the verdict, the spectrum, the rows in latent space,
the loadings, the fit's convergence, the diagnostics and the most unusual rows.
The page needs no network. It quotes names, labels and some cells of the table,
which the command holds in memory.`,
		Example: `  ppca report wine.json examples/wine.csv -o wine.html
  ppca report digits.json examples/digits.csv --image 8x8 --colour digit -o digits.html`,
		Args: operands("MODEL", "FILE..."),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := flags.check(); err != nil {
				return err
			}
			flags.reading.Compact = true
			return a.apply(args, &flags.applyFlags, func(p application) error { return p.report(cmd.Context(), args, &flags) })
		},
	}
	f := cmd.Flags()
	f.StringVarP(&flags.output, "output", "o", "", "write the page to `FILE`; - is standard output")
	f.StringVar(&flags.colour, "colour", "", "colour the rows by the label in `COLUMN` (default: --batch, or the first with a few values)")
	f.StringVar(&flags.colour, "color", "", "the same as --colour `COLUMN`")
	f.Var(&flags.image, "image", "each row is a picture of this size, line by line, as in 8x8")
	_ = cmd.MarkFlagRequired("output") // the flag exists
	flags.diagnoseFlags.add(cmd)
	flags.applyFlags.add(cmd)
	return cmd
}

// report writes the report for the arguments MODEL FILE....
func (p application) report(ctx context.Context, args []string, flags *reportFlags) error {
	opt := report.Options{ModelName: nameOf(args[:1]), DataName: nameOf(args[1:]), Image: image.Point(flags.image), Diagnose: flags.options}
	if opt.Image != (image.Point{}) {
		if err := report.CheckImage(p.model, opt.Image); err != nil {
			return usagef("--image: %w", err)
		}
	}
	batch, errBatch := p.labelNamed("--batch", flags.batch)
	colour, errColour := p.labelNamed("--colour", flags.colour)
	be, errBackend := newBackend(flags.backend)
	if err := errors.Join(errBatch, errColour, errBackend); err != nil {
		return err
	}
	out, err := p.create(flags.output)
	if err != nil {
		return err
	}
	data, err := p.readAll(ctx, p.table)
	if err != nil {
		return err
	}

	opt.Backend, opt.Labels = be.WithWorkers(p.workers), make([]report.Label, len(data.Labels))
	for _, c := range p.table.Columns() {
		if c.Role == table.Label {
			opt.Labels[c.Index] = report.Label{Name: c.Name, Values: data.Labels[c.Index]}
		}
	}
	if batch >= 0 {
		opt.Diagnose.Batch, opt.Colour = data.Labels[batch], &opt.Labels[batch]
	}
	if colour >= 0 {
		opt.Colour = &opt.Labels[colour]
	}
	m, x, err := onModelScale(p.model, data.View())
	if err == nil {
		err = report.Write(ctx, out, m, x, opt)
	}
	if err != nil {
		return data.locate(err)
	}
	return p.finish()
}

// nameOf names files without their folders, which are no business of a page's readers.
func nameOf(paths []string) string {
	switch {
	case paths[0] == "-":
		return ""
	case len(paths) > 1:
		return fmt.Sprintf("%s and %d more", filepath.Base(paths[0]), len(paths)-1)
	}
	return filepath.Base(paths[0])
}

// imageSize is the value of --image.
type imageSize image.Point

func (s *imageSize) String() string { return "" }
func (s *imageSize) Type() string   { return "WxH" }

func (s *imageSize) Set(text string) error {
	width, height, _ := strings.Cut(strings.NewReplacer("X", "x", "×", "x", " ", "").Replace(text), "x")
	var errWidth, errHeight error
	s.X, errWidth = strconv.Atoi(width)
	s.Y, errHeight = strconv.Atoi(height)
	if errWidth != nil || errHeight != nil || s.X < 1 || s.Y < 1 {
		return errors.New("give a width and a height in pixels, as in 8x8")
	}
	return nil
}
