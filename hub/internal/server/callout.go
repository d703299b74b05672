package server

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"github.com/nats-io/jwt/v2"
	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/berth-project/berth/pkg/link"
)

const (
	calloutWorkers = 8
	calloutTimeout = 2 * time.Second
)

// Members says who has joined.
type Members interface {
	// Admits reports whether the key may sign in as the member.
	Admits(ctx context.Context, member, publicKey string) (bool, error)
}

// AnswerCallouts decides, until the connection closes, who may sign in to NATS: a joined member that
// proves its key, and then only to its own two subjects.
func AnswerCallouts(ctx context.Context, conn *nats.Conn, keys *Keys, members Members, log logr.Logger) error {
	answer := func(msg *nats.Msg) {
		ctx, cancel := context.WithTimeout(ctx, calloutTimeout)
		defer cancel()
		response, err := keys.answerCallout(ctx, msg.Data, members)
		if err == nil {
			err = msg.Respond([]byte(response))
		}
		if err != nil {
			log.Error(err, "Could not answer a sign-in to NATS")
		}
	}
	for range calloutWorkers {
		if _, err := conn.QueueSubscribe(natsserver.AuthCalloutSubject, link.ServerName, answer); err != nil {
			return fmt.Errorf("subscribing to sign-ins: %w", err)
		}
	}
	return nil
}

func (k *Keys) answerCallout(ctx context.Context, encoded []byte, members Members) (string, error) {
	request, err := jwt.DecodeAuthorizationRequestClaims(string(encoded))
	if err != nil {
		return "", fmt.Errorf("decoding the request: %w", err)
	}
	response := jwt.NewAuthorizationResponseClaims(request.UserNkey)
	response.Audience = request.Server.ID
	address := link.Address{Member: request.ConnectOptions.Name, PublicKey: request.ConnectOptions.Nkey}
	if err := authenticate(ctx, request, address, members); err != nil {
		response.Error = fmt.Sprintf("member %.63q: %v", address.Member, err)
		return response.Encode(k.issuer)
	}
	user := jwt.NewUserClaims(request.UserNkey)
	user.Name = address.Member
	user.Audience = account
	user.Pub.Allow.Add(address.UpSubject())
	user.Sub.Allow.Add(address.DownSubject())
	if response.Jwt, err = user.Encode(k.issuer); err != nil {
		return "", fmt.Errorf("signing the permissions: %w", err)
	}
	return response.Encode(k.issuer)
}

func authenticate(ctx context.Context, request *jwt.AuthorizationRequestClaims, address link.Address, members Members) error {
	key, keyErr := nkeys.FromPublicKey(address.PublicKey)
	signature, signatureErr := base64.RawURLEncoding.DecodeString(request.ConnectOptions.SignedNonce)
	nonce := request.ClientInformation.Nonce
	if keyErr != nil || signatureErr != nil || nonce == "" || key.Verify([]byte(nonce), signature) != nil {
		return errors.New("the client did not prove that it has a key")
	}
	admitted, err := members.Admits(ctx, address.Member, address.PublicKey)
	if err == nil && !admitted {
		return errors.New("no such member has joined with this key")
	}
	return err
}
