package receive

import (
	"bufio"
	"errors"
	"net"
	"net/http"
)

// statusRecorder notes the handler's final status.
type statusRecorder struct {
	http.ResponseWriter
	status int
}

func (s *statusRecorder) note(status int) {
	informational := status/100 == 1 && status != http.StatusSwitchingProtocols
	if s.status == 0 && !informational {
		s.status = status
	}
}

func (s *statusRecorder) WriteHeader(status int) {
	s.note(status)
	s.ResponseWriter.WriteHeader(status)
}

func (s *statusRecorder) Write(p []byte) (int, error) {
	s.note(http.StatusOK)
	return s.ResponseWriter.Write(p)
}

func (s *statusRecorder) FlushError() error {
	err := http.NewResponseController(s.ResponseWriter).Flush()
	if !errors.Is(err, http.ErrNotSupported) {
		s.note(http.StatusOK)
	}
	return err
}

func (s *statusRecorder) Flush() { _ = s.FlushError() }

// Hijack hides the answer, so the message counts as unfinished.
func (s *statusRecorder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(s.ResponseWriter).Hijack()
	if err == nil {
		s.note(http.StatusSwitchingProtocols)
	}
	return conn, buffered, err
}

// Unwrap serves [http.ResponseController].
func (s *statusRecorder) Unwrap() http.ResponseWriter { return s.ResponseWriter }
