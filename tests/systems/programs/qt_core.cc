// An address book on Qt. Every site should be a line of this file that has a `site` mark.
#include <QtCore>

struct Contact {
  QString name;
  QByteArray photo;
};

struct Book {
  QVector<Contact> contacts;
  QHash<QString, int> by_name;
  QMap<int, QString> by_number;
  QStringList words;
  QObject owner;
};

void load_contacts(Book& book) {
  for (int id = 0; id < 20'000; ++id) {
    const QString name = QString("contact number %1").arg(id);  // site
    const QByteArray photo(200, 'x');                           // site
    book.contacts.append({name, photo});                        // site
    book.by_name.insert(name, id);                              // site
    book.by_number[id] = name;                                  // site
    book.words += name.split(' ');                              // site
  }
}

int export_contacts(const Book& book) {
  QJsonArray all;
  for (const Contact& contact : book.contacts) {
    const QJsonObject entry{{"name", contact.name}};  // site
    all.append(entry);                                // site
  }
  const QByteArray text = QJsonDocument(all).toJson();  // site
  return QJsonDocument::fromJson(text).array().size();  // site
}

void start_reminders(Book& book) {
  for (int id = 0; id < 5000; ++id) {
    auto* timer = new QTimer(&book.owner);             // site
    QObject::connect(timer, &QTimer::timeout, [] {});  // site
  }
}

int main(int argc, char** argv) {
  QCoreApplication application(argc, argv);  // site
  Book book;
  QTimer::singleShot(0, [&] {
    load_contacts(book);
    start_reminders(book);
    QCoreApplication::exit(export_contacts(book) > 0 ? 0 : 1);
  });
  return QCoreApplication::exec();  // site
}
