package recipes

import (
	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/middleware/adaptor"
	"github.com/gofiber/fiber/v3/middleware/recover"
)

func MountFiber(app *fiber.App, verify Middleware, process Process) {
	app.Post("/webhooks", recover.New(), adaptor.HTTPHandler(verify(Handler(process))))
}
