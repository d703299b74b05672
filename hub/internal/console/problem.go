package console

import (
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// problemError is a refusal in words for the user.
type problemError struct {
	code    int
	Message string
	// Details are the API server's own words.
	Details []string
}

func (p *problemError) Error() string { return p.Message }

func refuse(code int, format string, args ...any) error {
	return &problemError{code: code, Message: fmt.Sprintf(format, args...)}
}

var errNoPage = refuse(http.StatusNotFound, "The console has no such page.")

// explain turns any error into a problem. The hub's own failures are for its log, not for the user.
func (c *Console) explain(v *visit, err error) *problemError {
	if p, ok := errors.AsType[*problemError](err); ok {
		return p
	}
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		if p := fromAPIServer(refusal); p != nil {
			return p
		}
	}
	if v.r.Context().Err() == nil {
		c.Log.Error(err, "Could not serve a page", "user", v.user().Name, "route", v.r.Pattern)
	}
	return &problemError{code: http.StatusServiceUnavailable, Message: "The hub could not do this just now. Try again; if it lasts, an admin will find the cause in the hub's log."}
}

// fromAPIServer returns nil for a failure that is no verdict on the request.
func fromAPIServer(refusal *apierrors.StatusError) *problemError {
	status := refusal.Status()
	p := &problemError{code: int(status.Code), Details: []string{status.Message}}
	switch {
	case apierrors.IsForbidden(refusal):
		p.Message = "You do not have the right to do this. An admin can give it to you."
	case apierrors.IsNotFound(refusal):
		p.Message = "It does not exist, or has been deleted."
	case apierrors.IsAlreadyExists(refusal):
		p.Message = "That name is taken. Pick another."
	case apierrors.IsConflict(refusal):
		p.Message = "It has changed since this page was shown. Look again, and retry."
	case apierrors.IsInvalid(refusal), apierrors.IsBadRequest(refusal), apierrors.IsRequestEntityTooLargeError(refusal):
		p.Message = "The hub did not accept this."
		if status.Details != nil && len(status.Details.Causes) > 0 {
			p.Details = nil
			for _, cause := range status.Details.Causes {
				if cause.Field != "<nil>" { // which only says that further rules were not checked
					p.Details = append(p.Details, cause.Field+": "+cause.Message)
				}
			}
		}
	default:
		return nil
	}
	return p
}

func (c *Console) showProblem(v *visit, p *problemError) {
	title := "That did not work"
	switch p.code {
	case http.StatusForbidden:
		title = "Not allowed"
	case http.StatusNotFound:
		title = "Not found"
	}
	v.refusal = nil
	if err := render(v, frame{template: "problem", Title: title, code: p.code}, p); err != nil {
		http.Error(v.w, p.Message, p.code)
	}
}

// orAgain shows a form's page again, as it was filled in, if what it asked for was refused.
func (c *Console) orAgain(v *visit, err error, show func(*visit) error) error {
	v.refusal = c.explain(v, err)
	return show(v)
}
