client_max_body_size: 1m
