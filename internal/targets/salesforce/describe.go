package salesforce

import (
	"context"
	"regexp"
	"strings"

	"syncd/internal/fault"
	"syncd/internal/suggest"
	"syncd/internal/targets"
)

var apiNamePattern = regexp.MustCompile(`^[A-Za-z]\w*$`)

// An objectDescribe is the response to GET /sobjects/NAME/describe.
type objectDescribe struct {
	Name       string          `json:"name"`
	KeyPrefix  string          `json:"keyPrefix"`
	Createable bool            `json:"createable"`
	Updateable bool            `json:"updateable"`
	Deletable  bool            `json:"deletable"`
	Fields     []fieldDescribe `json:"fields"`

	// public is the vendor-neutral form of the describe.
	public *targets.Object
}

// Describe returns an sObject's fields, from a cache whose entries expire after ten minutes.
func (o *Org) Describe(ctx context.Context, name string) (*targets.Object, error) {
	described, err := o.getDescribe(ctx, name)
	if err != nil {
		return nil, err
	}
	return described.public, nil
}

// getDescribe returns the cached describe, or fetches it.
func (o *Org) getDescribe(ctx context.Context, name string) (*objectDescribe, error) {
	return o.describes.Get(ctx, name, func(ctx context.Context) (*objectDescribe, error) {
		return o.fetchDescribe(ctx, name)
	})
}

// fetchDescribe requests a describe, bypassing the cache.
func (o *Org) fetchDescribe(ctx context.Context, name string) (*objectDescribe, error) {
	if !apiNamePattern.MatchString(name) {
		return nil, o.buildUnknownObjectError(ctx, name)
	}
	described := new(objectDescribe)
	err := o.getJSON(ctx, "/sobjects/"+name+"/describe", described)
	switch {
	case isNotFound(err):
		return nil, o.buildUnknownObjectError(ctx, name)
	case err != nil:
		return nil, escalateRecordFault(err)
	}
	described.public = described.toTargetObject()
	return described, nil
}

// buildUnknownObjectError returns a Config fault that suggests the object most similar to name.
func (o *Org) buildUnknownObjectError(ctx context.Context, name string) error {
	var response struct {
		Objects []struct {
			Name string `json:"name"`
		} `json:"sobjects"`
	}
	// After any other error, the fault has no suggestion.
	if err := o.getJSON(ctx, "/sobjects", &response); isNotFound(err) {
		return fault.New(fault.Config, "", "the org does not serve %s; check url and api_version", o.basePath)
	}
	names := make([]string, len(response.Objects))
	for i, known := range response.Objects {
		names[i] = known.Name
	}
	return fault.New(fault.Config, "", "the org has no object %q that this user can see%s",
		name, suggest.FormatHint(name, names))
}

func (d *objectDescribe) toTargetObject() *targets.Object {
	object := &targets.Object{Name: d.Name, Fields: make([]*targets.Field, len(d.Fields))}
	for i := range d.Fields {
		object.Fields[i] = d.Fields[i].toTargetField()
		if d.Fields[i].Type == "id" && object.ID == nil {
			object.ID = object.Fields[i]
		}
		switch d.Fields[i].Name {
		case "CreatedById":
			object.CreatedBy = object.Fields[i]
		case "LastModifiedById":
			object.ModifiedBy = object.Fields[i]
		}
	}
	markPersonAccounts(object)
	return object
}

// formatKeyFields lists the fields that can identify a record, as in "Id or Legacy_Id__c".
func (d *objectDescribe) formatKeyFields() string {
	var names []string
	for _, f := range d.public.Fields {
		if f.Key {
			names = append(names, f.Name)
		}
	}
	return strings.Join(names, " or ")
}
