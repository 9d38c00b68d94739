// Serves a Go function over HTTP. build.sh compiles this into the function's own package, hence the long names.
package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"regexp"
	"runtime/debug"
	"strings"
	"syscall"
)

// Set by a file that build.sh writes.
var funcboardHandler http.HandlerFunc

// A function sees a CloudEvent in binary mode, whichever mode it came in.
func funcboardUnwrapEvent(request *http.Request) error {
	if !strings.HasPrefix(request.Header.Get("Content-Type"), "application/cloudevents+json") {
		return nil
	}
	var event map[string]json.RawMessage
	if err := json.NewDecoder(request.Body).Decode(&event); err != nil {
		return err
	}
	text := func(name string) (value string) {
		if json.Unmarshal(event[name], &value) != nil {
			return string(event[name])
		}
		return value
	}
	data, mediaType := []byte(event["data"]), text("datacontenttype")
	if mediaType == "" {
		mediaType = "application/json"
	}
	var err error
	if event["data_base64"] != nil {
		data, err = base64.StdEncoding.DecodeString(text("data_base64"))
	} else if !strings.Contains(mediaType, "json") {
		data = []byte(text("data"))
	}
	for name := range event {
		if name != "data" && name != "data_base64" && name != "datacontenttype" {
			request.Header.Set("Ce-"+name, text(name))
		}
	}
	request.Header.Set("Content-Type", mediaType)
	request.Header.Del("Content-Length")
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(data)), int64(len(data))
	return err
}

var funcboardPrefersReply = regexp.MustCompile(`(?i)(^|,)\s*reply\s*($|[,;])`)

// A broker takes a body that is no CloudEvent as a failure, and delivers the event again. So it gets none.
type funcboardBrokerWriter struct {
	http.ResponseWriter
	// A test invocation shows the body, and is told what a broker would get.
	showsBody bool
	hasBegun  bool
	dropsBody bool
}

func (writer *funcboardBrokerWriter) begin(status int) {
	if writer.hasBegun || status < 200 {
		return
	}
	writer.hasBegun = true
	header := writer.Header()
	isEvent := header.Get("Ce-Specversion") != "" || strings.HasPrefix(header.Get("Content-Type"), "application/cloudevents+json")
	if isEvent || status >= 300 {
		return
	}
	if writer.showsBody {
		header.Set("Funcboard-Broker-Body", "empty")
		return
	}
	writer.dropsBody = true
	for name := range header {
		delete(header, name)
	}
}

func (writer *funcboardBrokerWriter) WriteHeader(status int) {
	writer.begin(status)
	writer.ResponseWriter.WriteHeader(status)
}

func (writer *funcboardBrokerWriter) Write(body []byte) (int, error) {
	if !writer.hasBegun {
		writer.WriteHeader(http.StatusOK)
	}
	if writer.dropsBody {
		return len(body), nil
	}
	return writer.ResponseWriter.Write(body)
}

func (writer *funcboardBrokerWriter) Flush() {
	writer.begin(http.StatusOK)
	if flusher, ok := writer.ResponseWriter.(http.Flusher); ok {
		flusher.Flush()
	}
}

// Unwrap lets http.ResponseController reach the connection.
func (writer *funcboardBrokerWriter) Unwrap() http.ResponseWriter {
	return writer.ResponseWriter
}

func funcboardServe(writer http.ResponseWriter, request *http.Request) {
	defer func() {
		// The details are for the log, not for whoever called.
		if fault := recover(); fault != nil {
			log.Printf("panic: %v\n%s", fault, debug.Stack())
			http.Error(writer, "The function failed; see its log.", http.StatusInternalServerError)
		}
	}()
	request.Body = http.MaxBytesReader(writer, request.Body, 10<<20)
	if funcboardUnwrapEvent(request) != nil {
		http.Error(writer, "The body is not a CloudEvent.", http.StatusBadRequest)
		return
	}
	if request.Header.Get("Ce-Id") != "" && funcboardPrefersReply.MatchString(request.Header.Get("Prefer")) {
		writer = &funcboardBrokerWriter{ResponseWriter: writer, showsBody: request.Header.Get("Funcboard-Show-Body") != ""}
	}
	funcboardHandler(writer, request)
}

func main() {
	port := os.Getenv("PORT")
	if port == "" {
		port = "8080"
	}
	server := &http.Server{Addr: net.JoinHostPort(os.Getenv("FUNCBOARD_HOST"), port), Handler: http.HandlerFunc(funcboardServe)}
	stopping, release := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer release()
	go func() {
		fmt.Println("listening on port", port)
		if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
			log.Fatal("error: ", err)
		}
	}()
	<-stopping.Done()
	// This waits for the requests in flight.
	if err := server.Shutdown(context.Background()); err != nil {
		log.Print(err)
	}
}
