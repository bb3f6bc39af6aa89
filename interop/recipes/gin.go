package recipes

import (
	"net/http"

	"github.com/gin-gonic/gin"
	"github.com/stdwebhook/stdwebhook/receive"
)

func MountGin(app *gin.Engine, verify Middleware, process Process) {
	hooks := gin.New()
	hooks.POST("/webhooks", func(c *gin.Context) {
		msg, ok := receive.FromContext(c.Request.Context())
		if !ok || process(c.Request.Context(), msg) != nil {
			c.AbortWithStatus(http.StatusInternalServerError)
			return
		}
		c.Status(http.StatusNoContent)
	})
	app.POST("/webhooks", gin.WrapH(verify(hooks)))
}
