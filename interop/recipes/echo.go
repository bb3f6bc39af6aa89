package recipes

import (
	"net/http"

	"github.com/labstack/echo/v5"
	"github.com/stdwebhook/stdwebhook/receive"
)

func MountEcho(app *echo.Echo, verify Middleware, process Process) {
	hooks := echo.New()
	hooks.POST("/webhooks", func(c *echo.Context) error {
		msg, ok := receive.FromContext(c.Request().Context())
		if !ok {
			return echo.ErrInternalServerError
		}
		if err := process(c.Request().Context(), msg); err != nil {
			return err
		}
		return c.NoContent(http.StatusNoContent)
	})
	app.POST("/webhooks", echo.WrapHandler(verify(hooks)))
}
