#include "report/symbols/elf_image.h"

#include <elf.h>

#include <cstring>

namespace heapmon::symbols {

Bytes make_elf_image(std::span<const ImageSection> sections) {
  Bytes image(sizeof(Elf64_Ehdr));
  std::vector<Elf64_Shdr> headers(1);
  Bytes names(1);
  const auto add = [&](const std::string& name, uint32_t type, const Bytes& contents) {
    Elf64_Shdr& header = headers.emplace_back();
    header.sh_name = names.size();
    names.insert(names.end(), name.c_str(), name.c_str() + name.size() + 1);
    header.sh_type = type;
    header.sh_offset = image.size();
    header.sh_size = contents.size();
    header.sh_addralign = 1;
    image.insert(image.end(), contents.begin(), contents.end());
  };
  for (const ImageSection& section : sections) add(section.name, SHT_PROGBITS, section.contents);
  add(".shstrtab", SHT_STRTAB, names);
  image.resize((image.size() + 7) / 8 * 8);

  Elf64_Ehdr header{};
  std::memcpy(header.e_ident, ELFMAG, SELFMAG);
  header.e_ident[EI_CLASS] = ELFCLASS64;
  header.e_ident[EI_DATA] = ELFDATA2LSB;
  header.e_ident[EI_VERSION] = header.e_version = EV_CURRENT;
  header.e_type = ET_REL;
  header.e_ehsize = sizeof header;
  header.e_shoff = image.size();
  header.e_shentsize = sizeof(Elf64_Shdr);
  header.e_shnum = headers.size();
  header.e_shstrndx = headers.size() - 1;
  std::memcpy(image.data(), &header, sizeof header);
  for (const Elf64_Shdr& section : headers) append_value(image, section);
  return image;
}

}  // namespace heapmon::symbols
