package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/join"
)

// What --print prints.
const (
	printManifests = "manifests"
	printAgent     = "agent"
	printToken     = "token"
)

type joinFlags struct {
	resultFlags

	member          memberFlags
	agent           agentFlags
	labels          map[string]string
	allowNamespaces []string
	ttl             time.Duration
	print           choice
	hosted          bool
	hostedServer    string
	// keepHosting is true unless --hosted was given, either way.
	keepHosting bool
}

func (a *app) joinCommand() *cobra.Command {
	f := joinFlags{print: choice{allowed: []string{printManifests, printAgent, printToken}}}
	cmd := &cobra.Command{
		Use:   "join NAME (--member-context CONTEXT | --print WHAT)",
		Short: "Add a cluster to the hub, or upgrade its agent",
		Long: "Add a cluster to the hub as the member NAME and install its agent. Run it again to upgrade the agent.\n" +
			"With --print it needs no access to the member, and prints what to apply there.",
		Example: a.examples(
			"join east --member-context east --label region=eu",
			"join west --print agent > agent.yaml",
			"join west --print token | kubectl --context west apply -f -"),
		Args: oneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			f.keepHosting = !cmd.Flags().Changed("hosted")
			return a.join(cmd.Context(), args[0], f)
		},
	}
	flags := cmd.Flags()
	flags.StringToStringVar(&f.labels, "label", nil, "A label for the MemberCluster, as `KEY=VALUE` (repeatable)")
	flags.StringSliceVar(&f.allowNamespaces, "allow-namespace", nil, "Let the agent work in this existing `NAMESPACE` of the member (repeatable)")
	flags.DurationVar(&f.ttl, "ttl", time.Hour, "How long the join token is good for")
	flags.Var(&f.print, "print", "Print the agent's manifests (agent), its token Secret (token) or both (manifests)")
	flags.BoolVar(&f.hosted, "hosted", false, "Run the agent in the hub's cluster, which then holds a token for the member")
	flags.StringVar(&f.hostedServer, "hosted-server", "", "With --hosted, the `URL` at which the hub's cluster reaches the member's API server (default: the kubeconfig's)")
	f.member.addFlags(cmd)
	f.agent.addFlags(cmd)
	f.addFlags(cmd, "the member is Ready")
	for _, other := range []string{"member-context", "member-kubeconfig", "allow-namespace", "output", "hosted"} {
		cmd.MarkFlagsMutuallyExclusive("print", other)
	}
	return cmd
}

func (a *app) join(ctx context.Context, name string, f joinFlags) error {
	if !f.member.given() && f.print.value == "" {
		return errors.New("name the member's cluster with --member-context, or print its manifests with --print")
	}
	if f.ttl <= 0 {
		return errors.New("--ttl must be positive")
	}
	hub, err := a.hub()
	if err != nil {
		return err
	}
	plan, err := a.planAgent(ctx, hub, f.agent, f.member.namespace)
	if err != nil {
		return err
	}
	if f.print.value == "" {
		if err := f.recallHosting(ctx, hub, name); err != nil {
			return err
		}
		plan.Values.Set("hosted", f.hosted)
	}
	if f.print.value == printAgent {
		return a.printRelease(ctx, plan.Release)
	}
	if _, err := a.readHubInfo(ctx, hub); err != nil {
		return err
	}
	j := joining{app: a, joinFlags: f, name: name, plan: plan, hubCluster: hub}
	if f.print.value != "" {
		return j.register(ctx, j.printForMember)
	}
	if j.memberCluster, err = a.member(f.member); err != nil {
		return err
	}
	if err := j.check(ctx); err != nil {
		return err
	}
	return j.register(ctx, j.connectMember)
}

// joining is one run of join.
type joining struct {
	joinFlags

	app                       *app
	name                      string
	plan                      agentPlan
	hubCluster, memberCluster *cluster
}

// check finds what would stop the join, before anything is changed.
func (j *joining) check(ctx context.Context) error {
	if err := checkIdentity(ctx, j.hubCluster, j.memberCluster, j.name); err != nil {
		return err
	}
	for _, name := range j.allowNamespaces {
		if name == j.plan.Namespace {
			return fmt.Errorf("--allow-namespace: %q holds the agent's own keys; keep workspaces elsewhere", name)
		}
		if err := j.memberCluster.Get(ctx, client.ObjectKey{Name: name}, &corev1.Namespace{}); err != nil {
			return fmt.Errorf("--allow-namespace is for namespaces that exist on the member: %w", err)
		}
	}
	if j.hosted {
		return j.checkHost(ctx)
	}
	return nil
}

// register makes sure of the MemberCluster and goes on with the join. If that fails, it removes one that
// it created.
func (j *joining) register(ctx context.Context, proceed func(context.Context, *berth.MemberCluster) error) error {
	member, created, err := ensureMember(ctx, j.hubCluster, j.name, j.labels)
	if err != nil {
		return err
	}
	if err = proceed(ctx, member); err == nil || !created {
		return err
	}
	const cleanupTimeout = 10 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if failed := j.hubCluster.Delete(ctx, member, client.Preconditions{UID: &member.UID}); client.IgnoreNotFound(failed) != nil {
		return errors.Join(err, fmt.Errorf("removing MemberCluster %q again: %w", j.name, failed))
	}
	err = errors.Join(err, stopHosting(ctx, j.hubCluster, j.name))
	return fmt.Errorf("%w\nMemberCluster %q was removed again; once the cause is fixed, repeat the join", err, j.name)
}

func (j *joining) invite(ctx context.Context) (string, error) {
	token, err := join.Invite(ctx, j.hubCluster, j.app.hubNamespace(), j.name, j.ttl)
	if err != nil {
		return "", fmt.Errorf("making a join token: %w", err)
	}
	return token, nil
}

func (j *joining) printForMember(ctx context.Context, _ *berth.MemberCluster) error {
	token, err := j.invite(ctx)
	if err != nil {
		return err
	}
	if j.print.value == printManifests {
		if err := j.app.printRelease(ctx, j.plan.Release); err != nil {
			return err
		}
	}
	for _, secret := range []*corev1.Secret{j.plan.proxySecret, j.plan.tokenSecret(token)} {
		if secret == nil {
			continue
		}
		if err := j.output.printObject(j.app.Out, j.hubCluster.Scheme(), secret); err != nil {
			return err
		}
	}
	j.app.progress("the token works once, within %s; keep it out of Git", j.ttl)
	return nil
}

func (j *joining) connectMember(ctx context.Context, member *berth.MemberCluster) error {
	if err := j.app.installAgent(ctx, j.memberCluster, j.plan); err != nil {
		return err
	}
	if err := j.labelNamespaces(ctx); err != nil {
		return err
	}
	w := j.app.newWaiter(j.wait)
	if err := j.startAgent(ctx, w); err != nil {
		return err
	}
	token, err := j.invite(ctx)
	if err != nil {
		return err
	}
	if err := putSecret(ctx, j.memberCluster, j.plan.tokenSecret(token)); err != nil {
		return err
	}
	done := "is joining"
	if j.wait.enabled {
		if err := awaitAgent(ctx, w, j.memberCluster, j.plan, token); err != nil {
			return err
		}
		source := watchSource{cluster: j.hubCluster, list: &berth.MemberClusterList{}}
		if member, err = follow(ctx, w, fmt.Sprintf("member %q to be Ready", j.name), source, member, judgeJoin); err != nil {
			return err
		}
		done = "is Ready"
	}
	if j.output.structured() {
		return j.output.printObject(j.app.Out, j.hubCluster.Scheme(), member)
	}
	return j.app.say("member %s %s", j.name, done)
}

func (j *joining) startAgent(ctx context.Context, w *waiter) error {
	if j.hosted {
		return j.host(ctx, w)
	}
	if err := stopHosting(ctx, j.hubCluster, j.name); err != nil || !j.wait.enabled {
		return err
	}
	// An agent with the old settings must not be the one to try the new token.
	return awaitUpgrade(ctx, w, j.memberCluster, j.plan.Release)
}

func (j *joining) labelNamespaces(ctx context.Context) error {
	for _, name := range j.allowNamespaces {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if err := mergeMetadata(ctx, j.memberCluster, namespace, metav1.ObjectMeta{Labels: map[string]string{berth.LabelManaged: "true"}}); err != nil {
			return fmt.Errorf("labelling namespace %q on the member: %w", name, err)
		}
	}
	return nil
}

func judgeJoin(member *berth.MemberCluster, gone bool) (string, error) {
	switch ready := meta.FindStatusCondition(member.Status.Conditions, berth.ConditionReady); {
	case gone || !member.DeletionTimestamp.IsZero():
		return "", fmt.Errorf("MemberCluster %q was deleted", member.Name)
	case ready == nil:
		return "the hub has not yet reported on the member", nil
	case ready.Status != metav1.ConditionTrue:
		return withMessage(ready.Reason, ready.Message), nil
	}
	return "", nil
}
