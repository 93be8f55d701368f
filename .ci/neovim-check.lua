-- Run by clients-check with the sample's cuda/decay.cu open. The launch in src/lib.rs passes an f64 for its float.
local function launch_is_marked()
  return vim.iter(vim.diagnostic.get()):any(function(found)
    return found.code == "FX004" and vim.api.nvim_buf_get_name(found.bufnr):find("src/lib.rs$") ~= nil
  end)
end

local function expect(what, holds)
  assert(vim.wait(20000, holds), "not so: " .. what)
  print(what .. "\n")
end

local passed, cause = pcall(function()
  expect("opening the kernel marks the launch", launch_is_marked)
  vim.cmd("%s/float rate/double rate/")
  expect("mending the kernel clears it", function() return not launch_is_marked() end)
  vim.cmd("silent undo")
  expect("undoing that marks it again", launch_is_marked)

  vim.cmd("edit src/lib.rs")
  expect("the server attaches to Rust", function() return #vim.lsp.get_clients({ bufnr = 0 }) == 1 end)
  vim.fn.search("launch_builder")
  vim.lsp.buf.definition()
  expect("the launch leads to the kernel", function() return vim.fn.expand("%:t") == "decay.cu" and vim.fn.line(".") == 3 end)
end)
print(cause or "")
vim.cmd(passed and "qall!" or "cquit")
