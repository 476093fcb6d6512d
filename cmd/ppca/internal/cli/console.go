package cli

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

// A console is standard error: notes and, on a terminal, one line of progress.
type console struct {
	quiet bool

	mu       sync.Mutex
	w        io.Writer
	terminal bool
	due      time.Time // of the next progress line
	width    int       // of the progress line on show
}

const progressInterval = 200 * time.Millisecond

func newConsole(w io.Writer) *console {
	return &console{w: w, terminal: isTerminal(w), due: time.Now().Add(progressInterval)}
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// notef prints a warning or an error.
func (c *console) notef(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	fmt.Fprintf(c.w, "ppca: "+format+"\n", args...)
}

// inform prints notes that --quiet silences.
func (c *console) inform(notes ...string) {
	for _, note := range notes {
		if !c.quiet {
			c.notef("%s", note)
		}
	}
}

// progressf replaces the progress line, unless it was written a moment ago.
func (c *console) progressf(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.terminal || c.quiet || time.Now().Before(c.due) {
		return
	}
	c.due = time.Now().Add(progressInterval)
	line := fmt.Sprintf(format, args...)
	c.width = max(c.width, len(line))
	fmt.Fprintf(c.w, "\r%-*s", c.width, line)
}

// clear removes the progress line.
func (c *console) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
}

func (c *console) erase() {
	if c.width > 0 {
		fmt.Fprintf(c.w, "\r%*s\r", c.width, "")
		c.width = 0
	}
}

// close prints a last note, and silences work that is still running.
func (c *console) close(note string) {
	c.notef("%s", note)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.w = io.Discard
}
