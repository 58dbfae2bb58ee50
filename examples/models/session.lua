return { "Noted.", function(request) return request.raw:match "number (%d)" .. ", says " .. request.model end }
