package cli

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/goppca/goppca/internal/atomicfile"
	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/ppca"
)

// A checkpoint file is the header, the version in one byte, the key of its fit,
// the SHA-256 of what follows, and a savedFit as a gob.
const (
	checkpointHeader  = "goppca checkpoint\n"
	checkpointVersion = 1
)

// A savedFit is the progress of a fit. Either part may be absent.
type savedFit struct {
	Moments []byte     // of the first rows of the table
	Mark    table.Mark // at or before the first of the other rows
	Model   []byte     // the best so far
}

// A checkpoint keeps the progress of one fit. A nil checkpoint keeps nothing.
type checkpoint struct {
	console  *console
	path     string
	key      []byte
	interval time.Duration
	due      time.Time
	owned    bool // the file at path is of this fit

	saved   savedFit
	moments *ppca.Moments // as found, or nil
	model   *ppca.Model   // as found, or nil
}

var errNotCheckpoint = errors.New("is not a checkpoint, and will not be overwritten")

// openCheckpoint returns the checkpoint that the flags ask for, or nil, with
// whatever an earlier run of the same fit left in it.
func (j *fitJob) openCheckpoint(output string) (*checkpoint, error) {
	flags := j.flags.long
	c := &checkpoint{console: j.console, path: flags.checkpoint, interval: flags.interval, due: time.Now().Add(flags.interval)}
	if _, replaced := atomicfile.Target(output); c.path == "" && output != "-" && replaced {
		c.path = output + ".checkpoint"
	}
	if c.path == "" || c.interval <= 0 {
		return nil, nil
	}
	var err error
	if c.key, err = j.key(); err == nil {
		err = c.load()
	}
	switch {
	case flags.checkpoint == "" && errors.Is(err, errNotCheckpoint):
		j.console.notef("%v; this fit keeps none", err)
		return nil, nil
	case flags.checkpoint == "" && err != nil:
		return nil, nil
	case err != nil:
		return nil, usagef("--checkpoint: %w", err)
	case samePlace(c.path, output):
		return nil, usagef("the checkpoint and the model cannot both go to %s", output)
	}
	if flags.checkpoint != "" { // now, so that a bad path does not leave a long fit without one
		f, err := atomicfile.Create(c.path)
		if err != nil {
			return nil, err
		}
		f.Abort()
	}
	return c, nil
}

// key identifies the files and every option that affects the model. A file is
// known by its place, size and times, since hashing it would cost as much as the
// pass that a checkpoint saves.
func (j *fitJob) key() ([]byte, error) {
	h := sha256.New()
	fmt.Fprintln(h, j.flags.spelt())
	for _, in := range j.inputs {
		path := in.Name
		info, err := os.Stat(path)
		if err != nil || !in.Replayable() {
			return nil, fmt.Errorf("%s is not a file, so a later run could not tell that it has the same data", path)
		}
		if path, err = filepath.Abs(path); err != nil {
			return nil, err
		}
		fmt.Fprintf(h, "%q %d %d %s\n", path, info.Size(), info.ModTime().UnixNano(), changeStamp(path))
	}
	return h.Sum(nil), nil
}

// spelt returns the options as a checkpoint's key has them. The format fixes the
// fields that are always spelt, and their order. Any other is spelt only if it is
// set, so that a new option does not change the key of a fit that does without it.
func (f *fitFlags) spelt() string {
	text := fmt.Sprintf("%d {%t %t} %s %s", f.k, f.auto.k, f.auto.groups,
		spell(f.options, "Method Noise Groups Backend Scale Weights Tol MaxIter Workers Seed Starts Start Progress"),
		spell(f.reading, "Drop ID Keep NA Transpose Separator Decimal Header Skip Sheet Features Labels Workers Mappings Progress"))
	if f.curves.given() {
		text += fmt.Sprintf(" %q", f.curves)
	}
	if f.auto.share > 0 {
		text += fmt.Sprint(" ", f.auto.share)
	}
	return text
}

func spell(options any, always string) string {
	v, fields := reflect.ValueOf(options), strings.Fields(always)
	for field, value := range v.Fields() {
		if !value.IsZero() && !slices.Contains(fields, field.Name) {
			fields = append(fields, field.Name)
		}
	}
	for i, name := range fields {
		fields[i] = fmt.Sprintf("%s:%#v", name, v.FieldByName(name))
	}
	return fmt.Sprintf("%T{%s}", options, strings.Join(fields, ", "))
}

// load takes up the progress in the file, if it is sound and of this fit.
func (c *checkpoint) load() error {
	if info, err := os.Stat(c.path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s %w", c.path, errNotCheckpoint)
	}
	f, err := os.Open(c.path)
	if err != nil {
		return err
	}
	defer f.Close()
	r := bufio.NewReader(f)
	head, _ := r.Peek(len(checkpointHeader) + 1 + len(c.key)) // a short file fails the tests below
	rest, ok := bytes.CutPrefix(head, []byte(checkpointHeader))
	switch {
	case !ok:
		return fmt.Errorf("%s %w", c.path, errNotCheckpoint)
	case len(rest) == 0 || rest[0] != checkpointVersion:
		c.console.notef("%s is from another release; starting afresh", c.path)
		return nil
	case !bytes.Equal(rest[1:], c.key):
		c.console.notef("%s is of other files or options; starting afresh", c.path)
		return nil
	}
	c.owned = true
	data, err := io.ReadAll(r)
	if err == nil {
		err = c.decode(data[len(head):])
	}
	switch {
	case err != nil:
		c.saved, c.moments, c.model = savedFit{}, nil, nil
		c.console.notef("%s: %v; starting afresh", c.path, err)
	case c.model != nil:
		c.console.inform(fmt.Sprintf("resuming from %s, at log-likelihood %.10g", c.path, c.model.Summary().LogLikelihood))
	case c.moments != nil:
		c.console.inform(fmt.Sprintf("resuming from %s, after %d rows", c.path, c.moments.Rows()))
	}
	return nil
}

func (c *checkpoint) decode(data []byte) (err error) {
	if len(data) < sha256.Size || sha256.Sum256(data[sha256.Size:]) != [sha256.Size]byte(data) {
		return errors.New("it is cut short or damaged")
	}
	if err = gob.NewDecoder(bytes.NewReader(data[sha256.Size:])).Decode(&c.saved); err == nil && c.saved.Moments != nil {
		c.moments = new(ppca.Moments)
		err = c.moments.UnmarshalBinary(c.saved.Moments)
	}
	if err == nil && c.saved.Model != nil {
		c.model, err = ppca.Load(bytes.NewReader(c.saved.Model))
	}
	return err
}

// offerMoments saves the moments of the rows so far, if that is due.
func (c *checkpoint) offerMoments(m *ppca.Moments, mark table.Mark) {
	c.offer(func() (err error) {
		c.saved.Mark = mark
		c.saved.Moments, err = m.MarshalBinary()
		return err
	})
}

// offerModel saves the best model so far, if that is due.
func (c *checkpoint) offerModel(p ppca.Progress) {
	c.offer(func() error {
		m, err := p.Model()
		if err != nil {
			return err
		}
		var text bytes.Buffer
		err = m.Save(&text)
		c.saved.Model = text.Bytes()
		return err
	})
}

// offer updates and writes the checkpoint, if that is due. A failure is no reason
// to end a fit, so it is only reported.
func (c *checkpoint) offer(update func() error) {
	if c == nil || time.Now().Before(c.due) {
		return
	}
	start := time.Now()
	err := update()
	if err == nil {
		err = c.write()
	}
	if c.owned = c.owned || err == nil; err != nil {
		c.console.notef("the checkpoint was not saved: %v", err)
	}
	const thrift = 20 // saving takes no more than a twentieth of the time
	c.due = time.Now().Add(max(c.interval, thrift*time.Since(start)))
}

func (c *checkpoint) write() error {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(c.saved); err != nil {
		return err
	}
	sum := sha256.Sum256(body.Bytes())
	return atomicfile.Write(c.path, func(w io.Writer) error {
		_, err := fmt.Fprintf(w, "%s%c%s%s", checkpointHeader, checkpointVersion, c.key, sum[:])
		if err == nil {
			_, err = body.WriteTo(w)
		}
		return err
	})
}

// remove removes the checkpoint of a fit that has finished.
func (c *checkpoint) remove() {
	if c != nil && c.owned {
		os.Remove(c.path) // one that stays is harmless
	}
}
