package cli

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"golang.org/x/oauth2"
	"k8s.io/client-go/rest"

	"github.com/berth-project/berth/hub/internal/access/connect"
	"github.com/berth-project/berth/hub/internal/cli/remote"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	approvalTimeout = 10 * time.Minute
	exchangeTimeout = 30 * time.Second
)

func (a *app) loginCommand() *cobra.Command {
	var noBrowser bool
	cmd := &cobra.Command{
		Use:   "login [URL]",
		Short: "Sign in through the browser, with no kubeconfig",
		Long: "Sign in as you do to the console, at its address; by default, the last one. Other commands then use this sign-in, " +
			"unless $KUBECONFIG, --kubeconfig, --context or --server names a cluster.",
		Example: a.examples("login https://berth.example.net", "login --no-browser"),
		Args:    cobra.MaximumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.login(cmd.Context(), args, noBrowser) },
	}
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "Print an address to open on any machine, and ask for the code that it shows")
	return cmd
}

func (a *app) login(ctx context.Context, args []string, noBrowser bool) error {
	hub, err := a.consoleFor(args)
	if err != nil {
		return err
	}
	config := &rest.Config{Host: hub.address, TLSClientConfig: rest.TLSClientConfig{CAData: hub.authorities}, Timeout: exchangeTimeout}
	remote.ResolveLocalhost(config)
	if _, err := remote.Exchange(ctx, config, "", ""); err != nil {
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			err = fmt.Errorf("%w; if the hub has a CA of its own, name its file with --certificate-authority", err)
		}
		return fmt.Errorf("signing in at %s: %w", hub.address, err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, approvalTimeout, fmt.Errorf("nobody allowed the sign-in within %s", approvalTimeout))
	defer cancel()
	verifier, await := oauth2.GenerateVerifier(), a.codeFromBrowser
	if noBrowser {
		await = a.codeFromPerson
	}
	code, err := await(ctx, hub.address+connect.ApprovePath+"?"+url.Values{connect.ParamChallenge: {oauth2.S256ChallengeFromVerifier(verifier)}}.Encode())
	if err != nil {
		return err
	}
	login, err := remote.Exchange(ctx, config, code, verifier)
	if err != nil {
		return err
	}
	namespace := cmp.Or(*a.kubeconfig.Namespace, hub.namespaceOf(login.User), login.Namespace)
	if err := saveSignIn(hub, login, namespace); err != nil {
		return err
	}
	if a.namesCluster() {
		a.warn("$KUBECONFIG is set, and comes first; unset it to use this sign-in")
	}
	return a.say("signed in as %s until %s, in namespace %s", login.User, login.Expires.Local().Format("2 Jan 15:04"), cmp.Or(namespace, "default"))
}

// consoleFor takes what it can from an earlier sign-in at the same address.
func (a *app) consoleFor(args []string) (hub savedHub, err error) {
	hub = readSignIn()
	if len(args) > 0 {
		text := args[0]
		if !strings.Contains(text, "://") {
			text = "https://" + text
		}
		address, err := url.Parse(text)
		if err != nil || address.Scheme != "https" || address.Host == "" {
			return hub, fmt.Errorf("%q is not an https address, such as https://berth.example.net", args[0])
		}
		if origin := "https://" + address.Host; origin != hub.address {
			hub = savedHub{address: origin}
		}
	}
	if hub.address == "" {
		return hub, fmt.Errorf("give the console's address, as in %q", a.name+" login https://berth.example.net")
	}
	if file := cmp.Or(*a.kubeconfig.CAFile, a.extraCAFile); file != "" {
		hub.authorities, err = readCertificates(file)
	}
	return hub, err
}

func (a *app) codeFromBrowser(ctx context.Context, approval string) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("opening a port for the browser (--no-browser needs none): %w", err)
	}
	codes := make(chan string, 1)
	go func() {
		// If this fails, the wait below times out.
		_ = operator.Serve(ctx, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			code := r.URL.Query().Get(connect.ParamCode)
			if code == "" {
				http.NotFound(w, r)
				return
			}
			const farewell = "You can close this tab, and go back to the terminal.\n"
			w.Header().Set("Content-Length", fmt.Sprint(len(farewell))) // so that it is whole once it is flushed
			_, _ = w.Write([]byte(farewell))
			_ = http.NewResponseController(w).Flush()
			select {
			case codes <- code:
			default:
			}
		}), logr.Discard())
	}()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	approval += "&" + connect.ParamLoopback + "=" + port
	a.progress("Allow the sign-in at %s", approval)
	if err := browse(ctx, approval); err != nil {
		a.warn("no browser could be started; open that address on this machine, or try again with --no-browser")
	}
	return awaitCode(ctx, codes)
}

func (a *app) codeFromPerson(ctx context.Context, approval string) (string, error) {
	a.progress("Allow the sign-in at %s", approval)
	a.progress("Then paste the code that it shows:")
	codes := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.In).ReadString('\n') // an input that ends early gives no code
		codes <- strings.ToUpper(strings.TrimSpace(line))
	}()
	return awaitCode(ctx, codes)
}

func awaitCode(ctx context.Context, codes <-chan string) (string, error) {
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case code := <-codes:
		if code == "" {
			return "", errors.New("no code was given")
		}
		return code, nil
	}
}
