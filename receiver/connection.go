package receiver

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"regexp"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// gRPC and net/http turn some senders away before any handler runs. These are watched for at the connection.

// protocol is what a connection starts with.
type protocol uint8

const (
	http1 protocol = iota // or anything else
	http2
	tlsRecords
)

func protocolOf(start []byte) protocol {
	const tlsHandshake = 0x16
	switch {
	case start[0] == tlsHandshake:
		return tlsRecords
	case bytes.HasPrefix(start, []byte("PRI ")):
		return http2
	}
	return http1
}

var requestLine = regexp.MustCompile(`^[A-Z]+ (/[^?\s]*)\S* HTTP/`)

// greet waits for a connection's first bytes, and leaves them unread. It returns the path of a request in plain HTTP/1.
// It reports a sender of another protocol than the port's, and then returns io.EOF.
func (s *Server) greet(conn net.Conn, served protocol) (path string, err error) {
	start := peek(conn)
	if len(start) < len("PRI ") { // a health check sends nothing
		return "", nil
	}
	line := requestLine.FindSubmatch(start)
	if line != nil {
		path = string(line[1])
	}
	var message string
	switch sent := protocolOf(start); {
	case sent == served:
		return path, nil
	case served == tlsRecords:
		message = "this port takes TLS, and the sender uses none"
	case sent == tlsRecords:
		message = "the sender uses TLS, and receiver.tls is not set"
	case served == http2:
		message = "this port takes gRPC: send HTTP to receiver.http"
	default:
		message = "this port takes HTTP/1.1: send gRPC to receiver.grpc"
	}
	s.report(path, refuse(unsupportedType, message))
	if line != nil {
		// These fail only if the sender has gone. Closing with unread data would reset the connection before it reads.
		_ = conn.SetDeadline(time.Now().Add(time.Second))
		_, _ = io.WriteString(conn, "HTTP/1.0 400 Bad Request\r\n\r\n"+message+"\n")
		_ = conn.(*net.TCPConn).CloseWrite()
		_, _ = io.Copy(io.Discard, conn)
	}
	return path, io.EOF
}

// peek returns nothing if the connection ends or times out first. gRPC reads faster from one that is not wrapped.
func peek(conn net.Conn) []byte {
	start, length := make([]byte, 256), 0
	raw, _ := conn.(syscall.Conn).SyscallConn() // it fails only for a nil connection
	_ = raw.Read(func(fd uintptr) bool {
		var err error
		length, _, err = unix.Recvfrom(int(fd), start, unix.MSG_PEEK)
		return !errors.Is(err, unix.EAGAIN)
	})
	return start[:max(0, length)]
}

// reportHandshake reports a TLS handshake that failed, unless the sender only hung up or was silent.
func (s *Server) reportHandshake(err error) {
	isSilence := errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, os.ErrDeadlineExceeded)
	if err != nil && !isSilence && !errors.Is(err, net.ErrClosed) {
		s.report("", refuse(unauthorized, "the TLS handshake failed: "+err.Error()))
	}
}

// watchedCredentials report the connections that gRPC gives up.
type watchedCredentials struct {
	credentials.TransportCredentials
	server *Server
	served protocol
}

func (s *Server) grpcCredentials(secure *tls.Config) credentials.TransportCredentials {
	if secure == nil {
		return watchedCredentials{insecure.NewCredentials(), s, http2}
	}
	return watchedCredentials{credentials.NewTLS(secure), s, tlsRecords}
}

func (w watchedCredentials) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if _, err := w.server.greet(raw, w.served); err != nil {
		return nil, nil, err
	}
	conn, info, err := w.TransportCredentials.ServerHandshake(raw)
	w.server.reportHandshake(err)
	return conn, info, err
}

// watchedListener gives net/http watchedConns, inside TLS if secure is set.
type watchedListener struct {
	net.Listener
	server *Server
	secure *tls.Config
}

func (s *Server) watchHTTP(listener net.Listener, secure *tls.Config) net.Listener {
	if secure != nil {
		secure = secure.Clone()
		secure.NextProtos = []string{"http/1.1"} // or a gRPC sender would finish its handshake, and hang up
	}
	return watchedListener{listener, s, secure}
}

func (l watchedListener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	conn := &watchedConn{halfCloser: raw.(halfCloser), server: l.server, ungreeted: raw}
	if l.secure != nil {
		conn.halfCloser = tls.Server(raw, l.secure)
	}
	return conn, nil
}

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

// watchedConn reports the connections that net/http gives up, and the requests that it answers by itself.
type watchedConn struct {
	halfCloser
	server *Server
	// ungreeted is the connection under TLS, until the first read.
	ungreeted net.Conn
	// path is that of the first request, until it is answered.
	path string
}

func (c *watchedConn) Read(p []byte) (int, error) {
	if c.ungreeted != nil && c.open() != nil {
		return 0, io.EOF // net/http would answer any other error
	}
	return c.halfCloser.Read(p)
}

func (c *watchedConn) open() (err error) {
	raw := c.ungreeted
	c.ungreeted = nil
	secure, isSecure := c.halfCloser.(*tls.Conn)
	if !isSecure {
		c.path, err = c.server.greet(raw, http1)
		return err
	}
	if _, err = c.server.greet(raw, tlsRecords); err != nil {
		return err
	}
	_ = raw.SetWriteDeadline(time.Now().Add(c.server.config.ReadTimeout)) // the next read fails too if this does
	err = secure.Handshake()
	_ = raw.SetWriteDeadline(time.Time{})
	c.server.reportHandshake(err)
	return err
}

// Write tells net/http's own refusals from a handler's, which are JSON or protobuf.
func (c *watchedConn) Write(reply []byte) (int, error) {
	status, isStart := bytes.CutPrefix(reply, []byte("HTTP/1.1 "))
	if isStart && len(status) > 3 && status[0] >= '4' && !bytes.Contains(reply, []byte("\r\nContent-Type: application/")) {
		kind := malformed
		switch {
		case bytes.HasPrefix(status, []byte("431")):
			kind = tooLarge
		case status[0] == '5':
			kind = unsupportedType
		}
		line, _, _ := bytes.Cut(status, []byte("\r"))
		c.server.report(c.path, refuse(kind, string(line)))
	}
	c.path = ""
	return c.halfCloser.Write(reply)
}
