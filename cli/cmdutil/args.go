package cmdutil

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// ExitError ends the program with an exit code and no message, for a command that has already said why it failed.
type ExitError int

func (e ExitError) Error() string { return fmt.Sprint("exit status ", int(e)) }

// UsageError adds a pointer to the command's help to an error.
func UsageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nSee '%s --help' for usage", err, cmd.CommandPath())
}

// OneName accepts exactly one argument.
func OneName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return UsageError(cmd, fmt.Errorf("exactly one NAME is required, got %d", len(args)))
	}
	return nil
}

// OneTenantName accepts exactly one argument, which must be a valid name for a tenant.
func OneTenantName(cmd *cobra.Command, args []string) error {
	if err := OneName(cmd, args); err != nil {
		return err
	}
	name, nameField := args[0], field.NewPath("metadata", "name")
	// Cluster API puts the name in a label.
	if len(name) > validation.LabelValueMaxLength {
		return field.TooLong(nameField, name, validation.LabelValueMaxLength)
	}
	return ValidateObjectName(nameField, name)
}

// ValidateObjectName checks that the value of a field is a valid name for a Kubernetes object.
func ValidateObjectName(fieldPath *field.Path, name string) error {
	var errs []error
	for _, problem := range validation.IsDNS1123Subdomain(name) {
		errs = append(errs, field.Invalid(fieldPath, name, problem))
	}
	return errors.Join(errs...)
}
