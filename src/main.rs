/// An ingest frees large buffers all the time, which the system's allocator gives back page by page.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    kernlake::main()
}
