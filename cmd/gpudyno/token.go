package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/spf13/cobra"
)

func roles() []schemas.Role {
	return []schemas.Role{schemas.RoleAgent, schemas.RoleReader, schemas.RoleAdmin}
}

func (a *app) tokenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "token",
		Short: "Create, list and revoke the tokens of a hub",
		Long: "Create, list and revoke the tokens of a hub. Changes take effect without a restart.\n" +
			"With --hub, these commands need an admin's token. With --data, on the hub's host, they need none.",
		Example: "  gpudyno token create --role agent --name cluster-a\n  gpudyno token list\n  gpudyno token revoke cluster-a",
		Args:    cobra.NoArgs,
		RunE:    a.connected(a.listTokens),
	}
	command.AddCommand(a.createTokenCommand(), &cobra.Command{
		Use:   "list",
		Short: "List the tokens, without their secrets",
		Args:  cobra.NoArgs,
		RunE:  a.connected(a.listTokens),
	}, &cobra.Command{
		Use:   "revoke ID-OR-NAME",
		Short: "Revoke a token, and close its connections",
		Args:  cobra.ExactArgs(1),
		RunE: a.connected(func(ctx context.Context, hub *client.Client, args []string) error {
			token, err := hub.RevokeToken(ctx, args[0])
			if err != nil {
				return err
			}
			return render.RevokedToken(a.stdout, a.format, token)
		}),
	})
	return command
}

func (a *app) createTokenCommand() *cobra.Command {
	var request schemas.TokenRequest
	command := &cobra.Command{
		Use:   "create (--role ROLE | --user NAME)",
		Short: "Create a token, and print its secret",
		Long: "Create a token, and print its secret. The hub does not store the secret, so it is shown only once.\n" +
			"The role agent may publish, read the tuning history, and analyze its own runs. The role reader may read\n" +
			"everything, but not publish. The role admin may do everything, including deleting data and managing tokens.\n" +
			"A token with --user may read that user's jobs and usage, and nothing else.",
		Args: cobra.NoArgs,
		RunE: a.connected(func(ctx context.Context, hub *client.Client, _ []string) error {
			if request.User != "" {
				request.Role = schemas.RoleUser
			} else if !slices.Contains(roles(), request.Role) {
				return errUsage("--role must be agent, reader or admin, unless --user names a user")
			}
			created, err := hub.CreateToken(ctx, request)
			if err != nil {
				return err
			}
			if options := a.clientOptions(); options.URL != "" && options.Token == "" {
				a.log.Warn("this hub has no GPUDYNO_TOKEN, so it treats every request without a token as the admin's")
			}
			a.log.Info(fmt.Sprintf("created the %s token %s; set GPUDYNO_TOKEN to its secret, which is shown only now", created.Role, created.ID))
			return render.IssuedToken(a.stdout, a.format, created)
		}),
	}
	command.Flags().StringVar((*string)(&request.Role), "role", "", "the token's `role`: agent, reader or admin")
	command.Flags().StringVar(&request.User, "user", "", "the login `name` of the only user whose jobs the token shows")
	command.MarkFlagsMutuallyExclusive("role", "user")
	command.Flags().StringVar(&request.Name, "name", "", "a `name` for the token, which \"token list\" shows and \"token revoke\" accepts")
	return command
}

func (a *app) listTokens(ctx context.Context, hub *client.Client, _ []string) error {
	tokens, err := hub.Tokens(ctx)
	if err != nil {
		return err
	}
	return render.Tokens(a.stdout, a.format, tokens)
}
