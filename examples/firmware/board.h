#pragma once

// Makes the NPU ready, and returns whether that worked. On a board, this is where ethosu_init() goes.
bool start_npu();
