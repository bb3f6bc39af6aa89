-- Rows as release cd2798a leaves them when it is killed. Every later release must work from these. They are a dump of
-- Postgres after leaveWork in upgrade_test.go, less the seq columns and most of River's, and with another URL.

INSERT INTO webhook_endpoints (id, account, url, event_types, headers, sealed_keys, sealed_auth, off_reason, failures, failing_since, created_at, sealed_headers, options, holder, held_until, paused_until, slowdowns, batch_size) VALUES
    ('ep_AL3Z6NOM3ZBDXVGUXYHMB4FBS4', 'retry', 'http://localhost/', '[]', '{"X-Account":null}', 'seal1.511e24eb6c318062.5nVZ3eZYnetn20iIVwNc0FwLfrpnV0xgt-O5yseMTZLaB7JDpuK2t6qjnpU-EupHz7lSEL0WZiwuXSUJVW3tuvTiD07c1cf52g7uyXChk6V-_J2qDXF32I1wP4oFsPhv-mX6I5jE28zL_8RasB6fHpuxOs_OOa866A', '', '', 1, 1798581967244708, 1798581967143745, 'seal1.511e24eb6c318062.nt3AMZSHVh9xEc15gh95nqhVUJ0uKUkt8arDbirjzi6zmeD7-O5jNygMzJ1D0l8a92fAZA2jF93b_hh3IrGy', '{"waits":[1800000000000,1800000000000,1800000000000,1800000000000,1800000000000,1800000000000],"rate_n":100,"rate_per":3600000000000}', '', 1798581967244708, 0, 0, 0),
    ('ep_Z5VP22STVC27OHKYI5CSFDCO5H', 'paused', 'http://localhost/', '[]', '{"X-Account":null}', 'seal1.511e24eb6c318062.0H7F0yRhnEfuqYkhO2i3nSFXBqouK4bsBprbMPb-mUj32L-uSVJSLKn6TqdKzlDtUf0J9MMIMlOECpkkijI3qllF8r1sNXDThSU-GJe7nnncsUgEvSc74k6tMCUil6iF3xfWaDdrevIp8Ki44QMPo3xccETJX8FNhQ', '', '', 1, 1798581967258817, 1798581967174343, 'seal1.511e24eb6c318062.TGrkPSMVCiJCxTSOI5_7kukcsl1eggsp1ghLz-ZxpmHBxhi_jUKj5NOQcHP9bNOJcb8HezA3jb67aMJRjI8KhA', '{"waits":[1800000000000,1800000000000,1800000000000,1800000000000,1800000000000,1800000000000],"rate_n":100,"rate_per":3600000000000}', '', 1798581968258817, 1798583767258817, 1, 0),
    ('ep_3W2C4TCNDKJ4SHDBCJ5Z4FP6HF', 'failed', 'http://localhost/', '[]', '{"X-Account":null}', 'seal1.511e24eb6c318062.l_Jdv0f8QS4BED2JoIRoMA1jqkJMAooSlZqTw3xUEH_i8qpnPNVyRVEQTeCGJ1TjzQnxY0OBNF6TB7tlYYfl2SFi9U5RQ5ABpPT2Ir3m_p15-eJ6YDhAYaESUU4Eb-owYBGrvjBr_-8It8TDxrqTgYsV7hWN-xLNBw', '', '', 1, 1798581967267812, 1798581967190557, 'seal1.511e24eb6c318062.mu-0O2ctIr34b4cjA0LL774s5f4weH6SHYBO2DCctuo3-XMHEYnK4mPRoU781lMnObsNTUsyuDU0vsnSpmVI3A', '{"waits":[1800000000000,1800000000000,1800000000000,1800000000000,1800000000000,1800000000000],"rate_n":100,"rate_per":3600000000000}', '', 1798581967267812, 0, 0, 0),
    ('ep_BTB3VVQ3PAVVVIGURDP6DG6SGH', 'gone', 'http://localhost/', '[]', '{"X-Account":null}', 'seal1.511e24eb6c318062.tAeHPh2jryDJVkRKVtbAA6iQLwGvEAgibRdcmcfwCdcv6bh6IhKP5BkjqMZ7xV0yEJmGrYmHIW94H9RZPMxDnVFy9klhjVzoZoaGBq2392MN5nWKLqnWH4nwjs0r3C4gPIRZBrzOkFuZoSmiT6zSDNjI40vXlbh0Cg', '', 'gone', 1, 1798581967276959, 1798581967207840, 'seal1.511e24eb6c318062.qBNhm7Xwm4AGxREg7_gXN5gugsv7ef0uBjDgrw3CWvJSzojHf7NQsmfr8bnu8F4vDhqhsr6dGDPVE2G_8fo', '{"waits":[1800000000000,1800000000000,1800000000000,1800000000000,1800000000000,1800000000000],"rate_n":100,"rate_per":3600000000000}', '', 1798581967276959, 0, 0, 0),
    ('ep_YRBLT3LCE76XVFDUMGBRABICAI', 'rate', 'http://localhost/', '[]', '{"X-Account":null}', 'seal1.511e24eb6c318062.UxxPjY6WaLfy5cKiOYuFxzkNUSXeDM0eCm2IH67gUPjaONr3kHAVzEpLHBGYZUokfFuQ2X1uQ6tl57VSoIeCv83yHjMYVa22yTn3g_zxQGzJTPRekk9zZk5Yys8jkWbTz9O5CwL_6G5O-2y0ila3PZxVyeIbVodDHA', '', '', 0, 0, 1798581967213941, 'seal1.511e24eb6c318062.uh02vT8gyg4TpJo0OL4AnSNa2S66f6U_i7zVH5NBKJSWqB51EsXDqY5iJ7NXEwIsTYUeypBBsifT0npObEg', '{"waits":[1800000000000,1800000000000,1800000000000,1800000000000,1800000000000,1800000000000],"rate_n":1,"rate_per":3600000000000}', '', 1798581968335508, 0, 0, 8),
    ('ep_CK2ZIWW75P23VHY22ZLOCAXQUG', 'held', 'http://localhost/', '[]', '{"X-Account":null}', 'seal1.511e24eb6c318062.2WV22TyXI819-FJIf25VUBRuHeG12-8raPd6OQ9I3g_y0vIJPnREE9XpynpEASujbB-KnoEeKSteJE6Nd1I-bpc2N6ubrGzsw2aIZe3uCe0DSPOUdF_H2Qf5NYfQcBXZ8mxvXTaD7FIoExkkFvoAaZrCmxctHraPJg', '', '', 0, 0, 1798581967305142, 'seal1.511e24eb6c318062.N0OZJSOctiRp1R0WygxRQzIz34dwRxzsu5K3ZGUDbCUf6YB7XXj85VV6A_3q-JfUYPG1Z3pXJ-kh9Ikzuug', '{"waits":[1800000000000,1800000000000,1800000000000,1800000000000,1800000000000,1800000000000],"rate_n":100,"rate_per":3600000000000}', 'MHL3NIBXQ47TEQAHACJ4PRUG7F', 1798582567344374, 0, 0, 0),
    ('ep_ABXOXESU527KNFPGFDTBRES3AX', 'overdue', 'http://localhost/', '[]', '{"X-Account":null}', 'seal1.511e24eb6c318062.Ploardj83eiCYFSHt03vcej0gT94GAfVjabY-D02MIYL7l44H_izdx4zgj2DGkKjAvmudG1UgJ_eSDGUukbBbYypDGmqd6G-1vnxpeCwTUlHlsC-O52-1i6El3iXdw0v28GFPx4gk1ggTwyZY2KN-TKVi90fns7MgA', '', '', 0, 0, 1798581967352208, 'seal1.511e24eb6c318062.wMDC--VnyzHMa1OVPuc1wrpsKwkY8PwCPjd2bJklZGJsBu8qBUlH2AxjjmO0mRCpDm_WkUFiPrRJnD8sTnValYE', '{"waits":[1800000000000,1800000000000,1800000000000,1800000000000,1800000000000,1800000000000],"rate_n":100,"rate_per":3600000000000}', 'overdue', 1798582567397818, 0, 0, 0),
    ('ep_WED7BB4WAUAEJOWCDQV6BUZOET', 'queued', 'http://localhost/', '[]', '{"X-Account":null}', 'seal1.511e24eb6c318062.M6vBVDHnlps8Y7Yv_GO_om4gzwKEI49Qd7izlp8-nrL1UmPyMI8ZpP7hxrujAxjoAmvKW3BeRUtxVenufH4gTj3N5dm6UShoeZrNWPUSyDXwVXc20gwSGjpjKDlK1loQSrr-U2R3v-ORSHXPqI7WBQioOtppGXTlXg', '', '', 0, 0, 1798581967356951, 'seal1.511e24eb6c318062.78lCiTVCgb67B2WEEepgxF0P1xZojqjHeG2reiSD2NIvSMQAuXcuS-GbusDqWUVWZpBFX6r7YvZglAVLX1B1eg', '{"waits":[1800000000000,1800000000000,1800000000000,1800000000000,1800000000000,1800000000000],"rate_n":100,"rate_per":3600000000000}', 'job', 1798582567373520, 0, 0, 0);

INSERT INTO webhook_events (account, id, body, created_at) VALUES
    ('failed', 'failed', CAST('{"é": 1}' AS {bytes}), 1798581967200570),
    ('gone', 'gone', CAST('{"é": 1}' AS {bytes}), 1798581967212338),
    ('held', 'held', CAST('{"é": 1}' AS {bytes}), 1798581967309998),
    ('overdue', 'overdue', CAST('{"é": 1}' AS {bytes}), 1798581967355826),
    ('paused', 'paused', CAST('{"é": 1}' AS {bytes}), 1798581967185994),
    ('paused', 'behind_pause', CAST('{"é": 1}' AS {bytes}), 1798581967300301),
    ('queued', 'queued', CAST('{"é": 1}' AS {bytes}), 1798581967360174),
    ('rate', 'behind_rate', CAST('{"é": 1}' AS {bytes}), 1798581967303695),
    ('rate', 'rate', CAST('{"é": 1}' AS {bytes}), 1798581967217570),
    ('retry', 'retry', CAST('{"é": 1}' AS {bytes}), 1798581967168301);

INSERT INTO webhook_deliveries (account, endpoint_id, message_id, state, attempts, last_error, due_at, ended_at, type, size, created_at, error_code) VALUES
    ('retry', 'ep_AL3Z6NOM3ZBDXVGUXYHMB4FBS4', 'retry', 'pending', 1, 'deliver: the endpoint answered 500', 1798583798105461, 0, 'invoice.paid', 9, 1798581967168301, 'http_status'),
    ('paused', 'ep_Z5VP22STVC27OHKYI5CSFDCO5H', 'paused', 'pending', 1, 'deliver: the endpoint answered 429', 1798583797747542, 0, 'invoice.paid', 9, 1798581967185994, 'http_status'),
    ('failed', 'ep_3W2C4TCNDKJ4SHDBCJ5Z4FP6HF', 'failed', 'failed', 1, 'deliver: the endpoint answered 401', 1798581967200570, 1798581967267812, 'invoice.paid', 9, 1798581967200570, 'http_status'),
    ('gone', 'ep_BTB3VVQ3PAVVVIGURDP6DG6SGH', 'gone', 'failed', 1, 'deliver: the endpoint answered 410', 1798581967212338, 1798581967276959, 'invoice.paid', 9, 1798581967212338, 'http_status'),
    ('rate', 'ep_YRBLT3LCE76XVFDUMGBRABICAI', 'rate', 'delivered', 1, '', 1798581967217570, 1798581967288569, 'invoice.paid', 9, 1798581967217570, ''),
    ('paused', 'ep_Z5VP22STVC27OHKYI5CSFDCO5H', 'behind_pause', 'pending', 0, '', 1798581967300301, 0, 'invoice.paid', 9, 1798581967300301, ''),
    ('rate', 'ep_YRBLT3LCE76XVFDUMGBRABICAI', 'behind_rate', 'pending', 0, '', 1798581967303695, 0, 'invoice.paid', 9, 1798581967303695, ''),
    ('held', 'ep_CK2ZIWW75P23VHY22ZLOCAXQUG', 'held', 'pending', 0, '', 1798581967309998, 0, 'invoice.paid', 9, 1798581967309998, ''),
    ('overdue', 'ep_ABXOXESU527KNFPGFDTBRES3AX', 'overdue', 'pending', 0, '', 1798581967355826, 0, 'invoice.paid', 9, 1798581967355826, ''),
    ('queued', 'ep_WED7BB4WAUAEJOWCDQV6BUZOET', 'queued', 'pending', 0, '', 1798581967360174, 0, 'invoice.paid', 9, 1798581967360174, '');

INSERT INTO webhook_attempts (delivery_seq, started_at, duration, outcome, status, answer, error, url, error_code) VALUES
    (1, 1798581967239808, 1154, 'retry', 500, '', 'deliver: the endpoint answered 500', 'http://localhost/', 'http_status'),
    (2, 1798581967257747, 416, 'retry', 429, '', 'deliver: the endpoint answered 429', 'http://localhost/', 'http_status'),
    (3, 1798581967266551, 529, 'final', 401, '', 'deliver: the endpoint answered 401', 'http://localhost/', 'http_status'),
    (4, 1798581967274737, 484, 'gone', 410, '', 'deliver: the endpoint answered 410', 'http://localhost/', 'http_status'),
    (5, 1798581967287158, 528, 'delivered', 200, '', '', 'http://localhost/', '');

INSERT INTO webhook_rate_uses (bucket, expires_at, uses, upto) VALUES
    ('endpoint saves:retry', 1798585567145166, 1, 1),
    ('endpoint saves:paused', 1798585567175152, 1, 1),
    ('endpoint saves:failed', 1798585567191069, 1, 1),
    ('endpoint saves:gone', 1798585567208357, 1, 1),
    ('endpoint saves:rate', 1798585567214740, 1, 1),
    ('deliveries:ep_AL3Z6NOM3ZBDXVGUXYHMB4FBS4', 1798585567239808, 1, 1),
    ('deliveries:ep_Z5VP22STVC27OHKYI5CSFDCO5H', 1798585567257747, 1, 1),
    ('deliveries:ep_3W2C4TCNDKJ4SHDBCJ5Z4FP6HF', 1798585567266551, 1, 1),
    ('deliveries:ep_BTB3VVQ3PAVVVIGURDP6DG6SGH', 1798585567274737, 1, 1),
    ('deliveries:ep_YRBLT3LCE76XVFDUMGBRABICAI', 1798585567287158, 1, 1),
    ('endpoint saves:held', 1798585567306175, 1, 1),
    ('deliveries:ep_CK2ZIWW75P23VHY22ZLOCAXQUG', 1798585717344374, 1, 1),
    ('endpoint saves:overdue', 1798585567352920, 1, 1),
    ('endpoint saves:queued', 1798585567357402, 1, 1);

INSERT INTO webhook_wakeups (endpoint_id, due_at) VALUES
    ('ep_ABXOXESU527KNFPGFDTBRES3AX', 1798581967355826),
    ('ep_AL3Z6NOM3ZBDXVGUXYHMB4FBS4', 1798583798105461),
    ('ep_CK2ZIWW75P23VHY22ZLOCAXQUG', 1798581967309998),
    ('ep_WED7BB4WAUAEJOWCDQV6BUZOET', 1798581967360174),
    ('ep_YRBLT3LCE76XVFDUMGBRABICAI', 1798585567287158),
    ('ep_Z5VP22STVC27OHKYI5CSFDCO5H', 1798583797747542),
    ('ep_Z5VP22STVC27OHKYI5CSFDCO5H', 1798581967300301);

INSERT INTO webhook_notices (account, endpoint_id, message_id, due_at, created_at) VALUES
    ('failed', 'ep_3W2C4TCNDKJ4SHDBCJ5Z4FP6HF', 'failed', 1798582567383046, 1798581967269279),
    ('gone', 'ep_BTB3VVQ3PAVVVIGURDP6DG6SGH', '', 1798582567382207, 1798581967279970);

INSERT INTO river_job (kind, queue, max_attempts, attempt, state, attempted_at, finalized_at, args) VALUES
    ('stdwebhook_endpoint', 'stdwebhook_webhook', 25, 1, 'running', '2026-12-29 22:06:07', NULL, jsonb('{"endpoint_id": "ep_AL3Z6NOM3ZBDXVGUXYHMB4FBS4"}')),
    ('stdwebhook_endpoint', 'stdwebhook_webhook', 25, 1, 'running', '2026-12-29 22:06:07', NULL, jsonb('{"endpoint_id": "ep_Z5VP22STVC27OHKYI5CSFDCO5H"}')),
    ('stdwebhook_endpoint', 'stdwebhook_webhook', 25, 1, 'running', '2026-12-29 22:06:07', NULL, jsonb('{"endpoint_id": "ep_3W2C4TCNDKJ4SHDBCJ5Z4FP6HF"}')),
    ('stdwebhook_endpoint', 'stdwebhook_webhook', 25, 1, 'running', '2026-12-29 22:06:07', NULL, jsonb('{"endpoint_id": "ep_BTB3VVQ3PAVVVIGURDP6DG6SGH"}')),
    ('stdwebhook_endpoint', 'stdwebhook_webhook', 25, 1, 'running', '2026-12-29 22:06:07', NULL, jsonb('{"endpoint_id": "ep_YRBLT3LCE76XVFDUMGBRABICAI"}')),
    ('stdwebhook_endpoint', 'stdwebhook_webhook', 25, 1, 'running', '2026-12-29 22:06:07', NULL, jsonb('{"endpoint_id": "ep_YRBLT3LCE76XVFDUMGBRABICAI"}')),
    ('stdwebhook_endpoint', 'stdwebhook_webhook', 25, 1, 'running', '2026-12-29 22:06:07', NULL, jsonb('{"endpoint_id": "ep_CK2ZIWW75P23VHY22ZLOCAXQUG"}')),
    ('stdwebhook_endpoint', 'stdwebhook_webhook', 25, 0, 'available', NULL, NULL, jsonb('{"endpoint_id": "ep_ABXOXESU527KNFPGFDTBRES3AX"}')),
    ('stdwebhook_endpoint', 'stdwebhook_webhook', 25, 0, 'available', NULL, NULL, jsonb('{"endpoint_id": "ep_WED7BB4WAUAEJOWCDQV6BUZOET"}'));
