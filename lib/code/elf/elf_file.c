// SPDX-License-Identifier: GPL-2.0-only
#include "code/elf/elf_file.h"

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>

#include "base/io.h"
#include "system/host/notes.h"

#define MAX_SECTION_TABLE (16 << 20)
#define MAX_SECTION_NAMES (16 << 20)
#define MAX_NOTES 16384
#define MAX_NOTE_PLACES 64
#define MAX_CODE_END (UINT64_C(2) << 30)
#define COMPRESS_ZSTD 2 /* ELFCOMPRESS_ZSTD, which glibc has from 2.37 and libelf from 0.189 */

static bool has_contents(const struct stat *status)
{
	return S_ISREG(status->st_mode) && status->st_size > 0;
}

int regular_file__open(const char *path, int flags, size_t *size)
{
	autoclose int fd = -1;
	struct stat status;

	/* Even opening a device can act on it. Files of /proc, which can block, have no size. */
	if (stat(path, &status))
		return -errno;
	if (!has_contents(&status))
		return -ENOEXEC;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | flags);
	if (fd < 0 || fstat(fd, &status))
		return -errno;
	if (!has_contents(&status))
		return -ENOEXEC;
	*size = status.st_size;
	return TAKE_FD(fd);
}

/*
 * Where the header gives no count of sections, libelf believes the first section's, and makes room
 * for them at once. A sparse file could so claim billions. One that is rewritten just after this
 * check still can, which is why the recorder's helpers have a limit on memory.
 */
static bool may_have_too_many_sections(const struct elf_file *file)
{
	Elf64_Ehdr bytes, header;
	Elf *start = elf_file__pread(file, &bytes, sizeof(bytes), 0) ?
			     NULL :
			     elf_memory((char *)&bytes, sizeof(bytes));
	bool is_uncounted = gelf_getehdr(start, &header) && header.e_shoff && !header.e_shnum;

	elf_end(start);
	return is_uncounted && header.e_shoff + MAX_SECTION_TABLE < file->size;
}

static int read_tables(struct elf_file *file)
{
	size_t nr_segments = file->header.e_phnum == PN_XNUM ? 0 : file->header.e_phnum;
	size_t nr_sections = 0;
	const GElf_Shdr *names;
	struct error ignored;

	elf_getshdrnum(file->elf, &nr_sections);
	file->segments = calloc(nr_segments + 1, sizeof(*file->segments));
	file->sections = calloc(nr_sections + 1, sizeof(*file->sections));
	if (!file->segments || !file->sections)
		return -ENOMEM;
	for (size_t i = 0; i < nr_segments && gelf_getphdr(file->elf, i, &file->segments[i]); i++)
		file->nr_segments++;
	for (size_t i = 0;
	     i < nr_sections && gelf_getshdr(elf_getscn(file->elf, i), &file->sections[i]); i++)
		file->nr_sections++;

	elf_getshdrstrndx(file->elf, &file->names_index);
	names = elf_file__section_at(file, file->names_index);
	if (names->sh_type != SHT_STRTAB || names->sh_size >= MAX_SECTION_NAMES ||
	    elf_file__read(file, names->sh_offset, names->sh_size, &file->section_names, &ignored))
		file->section_names.size = 0;
	return 0;
}

static bool read_build_id(struct elf_file *file, uint64_t offset, uint64_t size)
{
	Elf_Data *notes = elf_getdata_rawchunk(file->elf, offset, MIN(size, MAX_NOTES), ELF_T_NHDR);
	size_t found =
		notes ? notes__find_build_id(notes->d_buf, notes->d_size, &file->build_id) : 0;

	file->has_longer_id = found > BUILD_ID_MAX;
	return found;
}

/* Go's linker leaves the note outside every PT_NOTE, where the kernel does not look. */
static void find_build_id(struct elf_file *file)
{
	const GElf_Shdr *section = file->sections;
	const GElf_Phdr *segment = file->segments;

	for (size_t i = 0, tried = 0; i < file->nr_sections; i++, section++)
		if (section->sh_type == SHT_NOTE && tried++ < MAX_NOTE_PLACES &&
		    read_build_id(file, section->sh_offset, section->sh_size))
			return;
	for (size_t i = 0, tried = 0; i < file->nr_segments; i++, segment++)
		if (segment->p_type == PT_NOTE && tried++ < MAX_NOTE_PLACES &&
		    read_build_id(file, segment->p_offset, segment->p_filesz))
			return;
}

/* Takes over the descriptor or the image. */
static int begin(int fd, void *image, uint64_t size, struct elf_file **out)
{
	autoelf struct elf_file *file = malloc(sizeof(*file));

	if (!file) {
		close_fd(&fd);
		free(image);
		return -ENOMEM;
	}
	*file = (struct elf_file){ .fd = fd, .image = image, .size = size };
	elf_version(EV_CURRENT);
	if (may_have_too_many_sections(file))
		return -ENOEXEC;
	/* Not mapped: a deploy that cuts the file short would then be a SIGBUS. */
	file->elf = image ? elf_memory(image, size) : elf_begin(fd, ELF_C_READ, NULL);
	if (!gelf_getehdr(file->elf, &file->header))
		return -ENOEXEC;
	file->swapped = (file->header.e_ident[EI_DATA] == ELFDATA2LSB) !=
			(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
	if (read_tables(file))
		return -ENOMEM;
	find_build_id(file);
	*out = TAKE_PTR(file);
	return 0;
}

int elf_file__open(const char *path, struct elf_file **file)
{
	size_t size = 0;
	int fd = regular_file__open(path, 0, &size);
	int ret = fd < 0 ? fd : begin(fd, NULL, size, file);

	if (ret || (*file)->header.e_type != ET_CORE)
		return ret;
	elf_file__close(TAKE_PTR(*file));
	return -ENOEXEC;
}

int elf_file__open_fd(int fd, struct elf_file **file)
{
	struct stat status;
	int own = fstat(fd, &status) ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);

	return own < 0 ? -errno : begin(own, NULL, status.st_size, file);
}

int elf_file__open_image(void *image, size_t size, struct elf_file **file)
{
	return begin(-1, image, size, file);
}

int elf_file__open_vdso(struct elf_file **file)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	size_t size;
	void *image;

	if (!header)
		return -ENOENT;
	size = header->e_shoff + header->e_shnum * header->e_shentsize;
	image = malloc(size);
	return image ? begin(-1, memcpy(image, header, size), size, file) : -ENOMEM;
}

void elf_file__close(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	close_fd(&file->fd);
	free(file->image);
	free(file->segments);
	free(file->sections);
	buf__release(&file->section_names);
	free(file);
}

const GElf_Shdr *elf_file__section(const struct elf_file *file, const char *name)
{
	for (size_t i = 0; file && i < file->nr_sections; i++) {
		const GElf_Shdr *section = &file->sections[i];

		if (section->sh_type != SHT_NOBITS && section->sh_size &&
		    section->sh_name < file->section_names.size &&
		    !strcmp((const char *)file->section_names.data + section->sh_name, name))
			return section;
	}
	return NULL;
}

const GElf_Shdr *elf_file__section_of_type(const struct elf_file *file, uint32_t type)
{
	for (size_t i = 0; i < file->nr_sections; i++)
		if (file->sections[i].sh_type == type)
			return &file->sections[i];
	return NULL;
}

/* The table ends in one more entry, which is blank. */
const GElf_Shdr *elf_file__section_at(const struct elf_file *file, size_t index)
{
	return &file->sections[MIN(index, file->nr_sections)];
}

Elf_Data *elf_file__data(const struct elf_file *file, const GElf_Shdr *section)
{
	return section ? elf_getdata(elf_getscn(file->elf, section - file->sections), NULL) : NULL;
}

int elf_file__pread(const struct elf_file *file, void *data, uint64_t size, uint64_t offset)
{
	if (offset > file->size || size > file->size - offset)
		return -ENODATA;
	if (!file->image)
		return io__pread(file->fd, data, size, (off_t)offset);
	memcpy(data, file->image + offset, size);
	return 0;
}

static int make_room(struct buf *bytes, uint64_t size, struct error *err)
{
	bytes->size = 0;
	if (size > ELF_PART_MAX_SIZE)
		return error__set(err, EFBIG, "it has a section of more than %zu MiB",
				  ELF_PART_MAX_SIZE >> 20);
	if (!buf__reserve(bytes, size + 1))
		return error__oom(err);
	bytes->data[size] = '\0';
	bytes->size = size;
	return 0;
}

int elf_file__read(const struct elf_file *file, uint64_t offset, uint64_t size, struct buf *bytes,
		   struct error *err)
{
	int ret;

	if (offset > file->size || size > file->size - offset)
		return error__set(err, EBADMSG, "its headers point past its end");
	ret = make_room(bytes, size, err);
	if (!ret && (ret = elf_file__pread(file, bytes->data, size, offset)))
		error__errno(err, -ret, "cannot read it");
	return ret;
}

static int decompress(const struct buf *packed, struct buf *bytes, struct error *err)
{
	Elf64_Chdr header = { 0 };
	size_t skip = MIN(sizeof(header), packed->size);
	const uint8_t *data = packed->data + skip;
	uLongf size;

	memcpy(&header, packed->data, skip);
	if (make_room(bytes, header.ch_size, err))
		return -err->code;
	size = bytes->size;
	if (header.ch_type == COMPRESS_ZSTD)
		size = ZSTD_decompress(bytes->data, size, data, packed->size - skip);
	else if (header.ch_type != ELFCOMPRESS_ZLIB ||
		 uncompress(bytes->data, &size, data, packed->size - skip) != Z_OK)
		size = ~size;
	return size == bytes->size ? 0 : error__set(err, EBADMSG, "a section does not decompress");
}

int elf_file__read_section(const struct elf_file *file, const GElf_Shdr *section,
			   struct elf_part *part, struct error *err)
{
	autobuf struct buf packed = { 0 };

	part->bytes.size = 0;
	if (!section)
		return 0;
	part->address = section->sh_addr;
	if (!(section->sh_flags & SHF_COMPRESSED))
		return elf_file__read(file, section->sh_offset, section->sh_size, &part->bytes,
				      err);
	return elf_file__read(file, section->sh_offset, section->sh_size, &packed, err) ?:
		       decompress(&packed, &part->bytes, err);
}

int elf_file__read_loaded(const struct elf_file *file, uint64_t address, uint64_t size,
			  struct elf_part *part, struct error *err)
{
	part->address = address;
	for (size_t i = 0; i < file->nr_segments; i++) {
		const GElf_Phdr *segment = &file->segments[i];
		uint64_t within = address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && within < segment->p_filesz)
			return elf_file__read(file, segment->p_offset + within,
					      MIN(size, segment->p_filesz - within), &part->bytes,
					      err);
	}
	return error__set(err, EBADMSG, "its unwind data lies in no segment");
}

bool elf_file__code_offset(const struct elf_file *file, uint64_t address, uint64_t size,
			   uint32_t *offset)
{
	for (size_t i = 0; i < file->nr_segments; i++) {
		const GElf_Phdr *segment = &file->segments[i];
		uint64_t within = address - segment->p_vaddr;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
		    within >= segment->p_filesz || size > segment->p_filesz - within ||
		    segment->p_offset > MAX_CODE_END || segment->p_filesz > MAX_CODE_END ||
		    segment->p_offset + within + size > MIN(file->size, MAX_CODE_END))
			continue;
		*offset = segment->p_offset + within;
		return true;
	}
	return false;
}
