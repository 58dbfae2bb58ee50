return function(request) return request.prompt:sub(5) end
