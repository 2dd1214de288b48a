// Prints each text's vectors as a line of JSON. It needs nothing of embank but the proto.
//
//	go generate && go run . ADDRESS MODEL sentence|token TEXT...
package main

//go:generate go build -o bin/ tool
//go:generate protoc -I ../../../proto --plugin=bin/protoc-gen-go --plugin=bin/protoc-gen-go-grpc --go_out=. --go-grpc_out=. --go_opt=module=example,Membank/v1/embank.proto=example/embankv1 --go-grpc_opt=module=example,Membank/v1/embank.proto=example/embankv1 embank/v1/embank.proto

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "example/embankv1"
)

// get returns each text's rows. The view must be of float32, which is the default.
func get(bank pb.BankServiceClient, view *pb.View, texts []string) ([][][]float32, error) {
	request := &pb.GetRequest{Views: []*pb.View{view}}
	for _, text := range texts {
		request.Inputs = append(request.Inputs, &pb.Input{Form: &pb.Input_Text{Text: text}})
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	stream, err := bank.Get(ctx, request)
	if err != nil {
		return nil, err
	}

	var width uint32
	var lengths []int64
	var values bytes.Buffer
	for {
		part, err := stream.Recv()
		if err == io.EOF {
			break
		}
		if err != nil {
			return nil, err
		}
		if failed := part.GetEntries().GetErrors(); len(failed) > 0 {
			return nil, fmt.Errorf("input %d: %s", failed[0].Position, failed[0].Error.Message)
		}
		if format := part.GetEntries().GetFormat(); format != nil {
			width = format.Width
		}
		lengths = append(lengths, part.GetEntries().GetLengths()...)
		values.Write(part.Values)
	}

	matrices := make([][][]float32, len(lengths))
	for input, rows := range lengths {
		for range rows {
			row := make([]float32, width)
			if err := binary.Read(&values, binary.LittleEndian, row); err != nil {
				return nil, err
			}
			matrices[input] = append(matrices[input], row)
		}
	}
	return matrices, nil
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 5 {
		log.Fatal("usage: go run . ADDRESS MODEL sentence|token TEXT...")
	}
	level, known := pb.Level_value["LEVEL_"+strings.ToUpper(os.Args[3])]
	if !known {
		log.Fatalf("the level is %q. Give sentence or token.", os.Args[3])
	}
	connection, err := grpc.NewClient(os.Args[1], grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	defer connection.Close()

	view := &pb.View{Model: os.Args[2], Level: pb.Level(level)}
	matrices, err := get(pb.NewBankServiceClient(connection), view, os.Args[4:])
	if err != nil {
		log.Fatal(err)
	}
	for _, matrix := range matrices {
		if err := json.NewEncoder(os.Stdout).Encode(matrix); err != nil {
			log.Fatal(err)
		}
	}
}
